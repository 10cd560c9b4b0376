"""A recorded iteration's shape as a workload: its steps, token counts, shared prefixes and waits."""

import os
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import rollscope
from rollscope._base.errors import RollscopeError
from rollscope.probe._workload import Step, Trajectory

_TOKEN_IDS = range(1_000, 30_000)  # ordinary tokens in the vocabularies in use
_FILLER_TOKENS = 1 << 18


@dataclass(frozen=True)
class _Recorded:
    """The columns of `requests` that a replay needs."""

    app_id: str | None
    step: int | None
    prompt_group: str | None
    address: str | None
    prompt_len: int | None
    output_len: int | None
    tool: str | None
    env_ms: float | None
    vllm_start_tick: float | None
    vllm_end_tick: float | None
    route_tick: float | None
    add_tick: float | None

    @property
    def start(self) -> float | None:
        return self.vllm_start_tick or self.route_tick or self.add_tick

    @property
    def can_be_sent(self) -> bool:
        return bool(self.prompt_len and self.output_len)


class Replay:
    """Iteration `iteration` of the analysed run in `out_dir`; of several attempts, the last by default."""

    def __init__(self, out_dir: str | os.PathLike[str], iteration: int, attempt: int | None = None) -> None:
        self.first_iteration = iteration
        self._requests = _load(out_dir, iteration, attempt)
        self._sendable = sum(request.can_be_sent for request in self._requests)
        if not self._sendable:
            raise RollscopeError(f"{out_dir}: no request of iteration {iteration} has token counts to replay")

    def __str__(self) -> str:
        left_out = len(self._requests) - self._sendable
        note = f", leaving out {left_out} without token counts" if left_out else ""
        return f"a replay of iteration {self.first_iteration}: {self._sendable} requests{note}"

    def _request_count(self, engines: int) -> int:
        return self._sendable

    def _trajectories(self, addresses: Sequence[str]) -> list[Trajectory]:
        chains = defaultdict(list)
        for number, request in enumerate(self._requests):
            chains[request.app_id or f"request{number}"].append(request)
        began = min((request.start for request in self._requests if request.start), default=0)
        stand_ins = _stand_ins({r.address for r in self._requests if r.address and r.can_be_sent}, addresses)
        filler = _Filler(max(request.prompt_len or 0 for request in self._requests))
        group_offsets: defaultdict[object, int] = defaultdict(filler.offset)

        trajectories = []
        for number, (app_id, chain) in enumerate(chains.items()):
            group = chain[0].prompt_group
            context = _Context(filler, group_offsets[group or (app_id,)])
            steps = [
                Step(
                    stand_ins.get(request.address, addresses[number % len(addresses)]),
                    partial(context.grow, request.prompt_len),
                    request.output_len,
                    ignore_eos=True,
                    pause_s=pause_s,
                    tool_s=None if request.env_ms is None else request.env_ms / 1e3,
                    tool=request.tool,
                )
                for request, pause_s in zip(chain, _pauses_s(chain, began), strict=True)
                if request.prompt_len and request.output_len
            ]
            trajectories.append(Trajectory(app_id, steps, group))
        return trajectories


def _load(out_dir: str | os.PathLike[str], iteration: int, attempt: int | None) -> list[_Recorded]:
    requests = rollscope.load(out_dir, "requests")
    rows = requests[requests["iteration"] == iteration]
    if rows.empty:
        known = requests["iteration"].dropna()
        span = f": its iterations are {known.min():.0f} to {known.max():.0f}" if len(known) else ""
        raise RollscopeError(f"{out_dir} has no iteration {iteration}{span}")
    rows = rows[rows["attempt"] == (rows["attempt"].max() if attempt is None else attempt)]
    if rows.empty:
        raise RollscopeError(f"{out_dir} has no attempt {attempt} of iteration {iteration}")
    rows = rows.astype({"prompt_len": "Int64", "output_len": "Int64"})
    rows = rows.sort_values(["app_id", "step", "vllm_start_tick", "add_tick"])
    rows = rows[list(_Recorded.__annotations__)].astype(object)
    return [_Recorded(*row) for row in rows.where(rows.notna(), None).itertuples(index=False)]


def _stand_ins(recorded: set[str], addresses: Sequence[str]) -> dict[str | None, str]:
    """With as many engines as were recorded, each plays one: itself, if it was among them."""
    if len(recorded) != len(addresses):
        return {}
    newcomers = iter(address for address in addresses if address not in recorded)
    return {name: name if name in addresses else next(newcomers) for name in sorted(recorded)}


def _pauses_s(chain: list[_Recorded], began: float) -> list[float]:
    """The time before each call that neither an engine nor a tool accounts for."""
    pauses = []
    free_since: float | None = began
    for request in chain:
        pauses.append(max(0, request.start - free_since) if request.start and free_since else 0)
        free_since = request.vllm_end_tick and request.vllm_end_tick + (request.env_ms or 0) / 1e3
    return pauses


class _Filler:
    """Token ids that no cache holds. They are drawn beforehand, as drawing would delay other replies."""

    def __init__(self, longest: int) -> None:
        self._random = random.Random()
        self._tokens = self._random.choices(_TOKEN_IDS, k=_FILLER_TOKENS + longest)

    def offset(self) -> int:
        return self._random.randrange(_FILLER_TOKENS)

    def take(self, count: int, offset: int | None = None) -> list[int]:
        offset = self.offset() if offset is None else offset
        return self._tokens[offset : offset + count]


class _Context:
    """A trajectory's prompt: the task that its group shares, then each reply and each tool's output."""

    def __init__(self, filler: _Filler, task_offset: int) -> None:
        self._filler, self._task_offset = filler, task_offset
        self._task: list[int] = []
        self._prompt: list[int] = []

    def grow(self, length: int, reply: list[int] | None) -> list[int]:
        self._task = self._task or self._filler.take(length, self._task_offset)
        # A context that shrank was cut or summarised: only the task stays in the cache.
        kept = self._prompt + (reply or []) if 0 < len(self._prompt) <= length else self._task
        self._prompt = kept[:length] + self._filler.take(max(0, length - len(kept)))
        return self._prompt
