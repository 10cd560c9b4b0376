"""What the requests' waits for their first token say of the engines' limits and of their front end."""

from dataclasses import dataclass

import numpy as np

from rollscope._model.engine import BLOCK_WASTE
from rollscope._model.recording import Flags, Floats
from rollscope._model.search import Search
from rollscope._model.timeline import Timeline, running_sum

_HELD_STEPS = 2  # a request that is passed over for more steps waits for a slot or for memory
_FEWEST = 3


@dataclass(frozen=True)
class Ceilings:
    """What an engine held when it took a request that it had kept waiting. None if it shows no limit."""

    peak_running: int
    slots: int | None = None
    kv_tokens: float | None = None
    is_kv_steady: bool = False  # whether it was about the same each time


def ceilings(search: Search) -> Ceilings:
    timeline = search.timeline
    preempted = timeline.was_preempted
    # A request surely has a slot from its schedule tick or its first token, unless it is preempted.
    since = np.where(timeline.is_timed, timeline.begin, timeline.first)
    running = timeline.during(since, np.where(preempted, since, timeline.finish))
    running += timeline.during(timeline.resume, timeline.finish, preempted.astype(float))
    is_held = _is_held(search)
    if is_held.sum() < _FEWEST and not preempted.any():
        return Ceilings(int(running.max()))
    levels = np.maximum(running[timeline.first - 1], np.append(running, 0)[timeline.first])
    most = int(np.quantile(levels, 0.99, method="higher"))
    # Under a cap on the client's side, the engine is as full but has no request beyond those.
    found_full = timeline.during(timeline.add, timeline.finish)[timeline.add] > most
    met_ceiling = (found_full & (levels >= 0.98 * most))[is_held | preempted].mean() > 0.3
    low, high = np.quantile(_kv_used(timeline)[timeline.first[is_held | preempted] - 1], [0.2, 0.8])
    return Ceilings(int(running.max()), most if met_ceiling else None, round(high), bool(low > 0.85 * high))


def latency_s(search: Search) -> float:
    """What a first token took beyond the engine's steps, for requests prefilled alone and at once."""
    timeline, recording, cost, hits = search.timeline, search.timeline.recording, search.fit.cost, search.hits
    tokens = recording.prompt - hits
    # On a busy engine it waits for half a step, on average.
    steps = np.ceil(tokens / min(search.budget, 1e9)) + (timeline.decoding[timeline.add] > 0.5) / 2
    slowdown = search.fit.slowdowns[recording.engine]
    expected_s = steps * timeline.step_s(cost)[timeline.begin] * slowdown
    expected_s += cost.prefill_s(tokens, hits) * slowdown**search.stalls
    is_alone = (np.bincount(timeline.stretch)[timeline.stretch] == 1) & (
        timeline.prefilling[timeline.add - 1] < 0.5
    )
    is_prompt = (is_alone | (not search.stalls)) & timeline.is_timed & ~_is_held(search)
    beyond_s = (recording.first_token_s - recording.add_s - expected_s)[is_prompt]
    return round(float(np.median(beyond_s)), 4) if len(beyond_s) >= _FEWEST else 0.0


def _is_held(search: Search) -> Flags:
    timeline = search.timeline
    steps = timeline.lengths_s / timeline.step_s(search.fit.cost) * (timeline.decoding > 0.5)
    passed_over = running_sum(steps * (timeline.prefilling < 0.5 if search.stalls else 1))
    return passed_over[timeline.begin] - passed_over[timeline.add] > _HELD_STEPS


def _kv_used(timeline: Timeline) -> Floats:
    """For each piece. It counts shared prefixes and preempted requests too, so it is only a first guess."""
    recording, first, finish = timeline.recording, timeline.first, timeline.finish
    rate = recording.output / np.maximum(recording.finish_s - recording.first_token_s, 1e-3)
    grown = timeline.during(first, finish, rate) * timeline.ticks_s[:-1]
    grown -= timeline.during(first, finish, rate * timeline.ticks_s[first])
    grown += timeline.during(timeline.begin, finish, (recording.prompt + BLOCK_WASTE).astype(float))
    return np.asarray(grown)
