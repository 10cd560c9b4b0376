"""An engine's KV memory. A block is named by its content, so requests with one prefix share its blocks."""

import math
from collections import OrderedDict
from collections.abc import Sequence

BLOCK_TOKENS = 16
_BLOCKS_PER_OWNER = 2**24


def blocks_for(tokens: int) -> int:
    return -(-tokens // BLOCK_TOKENS)


def name_blocks(tokens: int, trajectory: int, group: int, group_tokens: int) -> list[int]:
    """The blocks of a context whose first `group_tokens` are the same in the whole prompt group."""
    shared = group_tokens // BLOCK_TOKENS
    of_group, own = -(group + 1) * _BLOCKS_PER_OWNER, trajectory * _BLOCKS_PER_OWNER
    return [*range(of_group, of_group + shared), *range(own + shared, own + blocks_for(tokens))]


class KvCache:
    def __init__(self, tokens: int | None, keeps_prefixes: bool) -> None:
        self.size = math.inf if tokens is None else tokens // BLOCK_TOKENS
        self._keeps_prefixes = keeps_prefixes
        self._holders: dict[int, int] = {}
        self._idle: OrderedDict[int, None] = OrderedDict()  # least recently used first

    def has_room_for(self, blocks: Sequence[int]) -> bool:
        already_held = sum(map(self._holders.__contains__, blocks))
        return len(self._holders) + len(blocks) - already_held <= self.size

    def known_prefix(self, blocks: Sequence[int]) -> int:
        """How many of the blocks, from the first on, need no computing."""
        for place, block in enumerate(blocks):
            if block not in self._idle and block not in self._holders:
                return place
        return len(blocks)

    def hold(self, blocks: Sequence[int]) -> None:
        holders, idle = self._holders, self._idle
        for block in blocks:
            holders[block] = holders.get(block, 0) + 1
            idle.pop(block, None)
        while len(holders) + len(idle) > self.size:
            idle.popitem(last=False)

    def release(self, blocks: Sequence[int], computed_tokens: int) -> None:
        """Only full blocks stay. The last goes first, as it is useless without those before it."""
        holders = self._holders
        kept = computed_tokens // BLOCK_TOKENS if self._keeps_prefixes else 0
        for place in reversed(range(len(blocks))):
            block = blocks[place]
            if others := holders.pop(block) - 1:
                holders[block] = others
            elif place < kept:
                self._idle[block] = None
