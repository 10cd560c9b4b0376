"""Choose what one engine computes in each step, and stamp the requests' engine ticks."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from rollscope._base.errors import RollscopeError
from rollscope._simulate.stepwise.kv_cache import BLOCK_TOKENS, KvCache, blocks_for
from rollscope._simulate.truth import Request


@dataclass(slots=True, eq=False)
class Generation:
    """A request inside an engine. Whenever all its known tokens are computed, it gains another."""

    job: int
    request: Request
    blocks: list[int]  # all that it will ever need
    known: int
    final: int  # the known tokens at which it ends
    computed: int = 0
    held: int = 0  # how many of `blocks`


class Batch(NamedTuple):
    requests: int
    tokens: int
    context_tokens: int
    attended_pairs: int


class Scheduler:
    def __init__(self, slots: int, token_budget: int, cache: KvCache) -> None:
        self._slots = slots
        self._token_budget = token_budget
        self._cache = cache
        self._waiting: deque[Generation] = deque()
        self._running: list[Generation] = []  # in order of admission

    @property
    def load(self) -> int:
        return len(self._running) + len(self._waiting)

    def add(self, generation: Generation) -> None:
        if len(generation.blocks) > self._cache.size:
            needed = len(generation.blocks) * BLOCK_TOKENS
            raise RollscopeError(f"kv_tokens is too small: one request alone needs {needed:,} tokens")
        self._waiting.append(generation)

    def start_step(self, tick: float) -> Batch:
        """Running requests use the budget first. What they leave admits others, unless one was preempted."""
        running, were_running = self._running, len(self._running)
        budget = self._token_budget
        served = context_tokens = attended_pairs = 0
        while budget and (served < len(running) or (served >= were_running and self._admit(tick))):
            generation = running[served]
            chunk = min(generation.known - generation.computed, budget)
            context = generation.computed + chunk
            if context > generation.held * BLOCK_TOKENS and not self._grow(generation, context, tick):
                break
            generation.computed = context
            served += 1
            budget -= chunk
            context_tokens += context
            attended_pairs += chunk * (2 * context - chunk + 1) // 2
        return Batch(served, self._token_budget - budget, context_tokens, attended_pairs)

    def end_step(self, tick: float) -> list[int]:
        """Hand out the step's tokens, and return the jobs that have their last."""
        ended = []
        for generation in self._running:
            if generation.computed == generation.known:
                generation.known += 1
                if not generation.request.prefill_done_tick:
                    generation.request.prefill_done_tick = tick
                if generation.known == generation.final:
                    ended.append(generation)
        for generation in ended:
            self._remove(generation)
        return [generation.job for generation in ended]

    def _admit(self, tick: float) -> bool:
        """The head of the queue needs a slot and room for its whole prompt. None overtakes it."""
        if not self._waiting or len(self._running) == self._slots:
            return False
        generation = self._waiting[0]
        blocks, request = generation.blocks, generation.request
        if not self._cache.has_room_for(blocks[: blocks_for(generation.known)]):
            return False
        # The last token is always computed, since it gives the next.
        generation.held = self._cache.known_prefix(blocks[: (generation.known - 1) // BLOCK_TOKENS])
        generation.computed = generation.held * BLOCK_TOKENS
        self._cache.hold(blocks[: generation.held])
        if request.schedule_tick:
            request.resume_tick = tick
        else:
            request.schedule_tick, request.cached_len = tick, generation.computed
        self._running.append(self._waiting.popleft())
        return True

    def _grow(self, generation: Generation, context: int, tick: float) -> bool:
        """Take more blocks, preempting the newest requests for them. False if that reaches this one."""
        blocks = generation.blocks[generation.held : blocks_for(context)]
        while not self._cache.has_room_for(blocks):
            newest = self._running[-1]
            self._remove(newest)
            newest.request.preempt_tick = newest.request.preempt_tick or tick
            self._waiting.appendleft(newest)
            if newest is generation:
                return False
        self._cache.hold(blocks)
        generation.held += len(blocks)
        return True

    def _remove(self, generation: Generation) -> None:
        self._running.remove(generation)
        self._cache.release(generation.blocks[: generation.held], generation.computed)
