"""Shares of the duration by which an interval is widened on each side, for what no fit can show."""

import math

import numpy as np

from rollscope._model.changes import Setup
from rollscope._model.endings import Played
from rollscope._model.fit import Model
from rollscope._model.recording import NONE

ALWAYS = 0.03
FOR_CHAOS = 0.01
FOR_A_NEW_DEAL = 0.03
_PER_DOUBLING_OF_BATCH = 0.03
_MOST_FOR_GUESSED_HITS, _MOST_FOR_KNOWN_HITS = 0.07, 0.04
_FOR_PARALLEL_CALLS = 0.07
_PER_PREFILL_SHARE = 0.15


def for_the_model(model: Model, setup: Setup, played: Played) -> float:
    return (
        ALWAYS
        + _for_waits_outside(model) * (played.outcome is not model.baseline)
        + _for_larger_batches(model, played)
        + _for_cache_hits(model, played)
        + _for_other_chunks(model, setup, played)
    )


def is_chaotic(setup: Setup, played: Played) -> bool:
    """Whether a moment's difference can send a request to another engine, or cost it its prefix."""
    is_routed_live = setup.router not in ("sticky", "random") and len(setup.fleet.slowdowns) > 1
    fullest = max(each.peak_kv_tokens for each in played.outcome.engines)
    return is_routed_live or fullest > 0.7 * setup.fleet.limits.kv_tokens


def _for_waits_outside(model: Model) -> float:
    """The way to an engine may be a queue. And after parallel calls, a turn waits only for the last one."""
    parent = model.recording.parent
    has_parallel_calls = np.sum(np.bincount(parent[parent != NONE]) > 1) > 0.02 * len(parent)
    return max(model.recording.route_share - 0.01, 0) + _FOR_PARALLEL_CALLS * bool(has_parallel_calls)


def _for_larger_batches(model: Model, played: Played) -> float:
    """Beyond the recorded batches, a GPU may run out of spare compute."""
    largest = model.least.max_num_seqs
    tokens = {batch: batch * steps for batch, steps in played.outcome.last_engine.steps_by_batch.items()}
    doublings = sum(count * math.log2(batch / largest) for batch, count in tokens.items() if batch > largest)
    return _PER_DOUBLING_OF_BATCH * doublings / max(sum(tokens.values()), 1)


def _for_cache_hits(model: Model, played: Played) -> float:
    """It grows with the prefill time that the change adds or spares."""
    engines = played.outcome.engines
    tokens = sum(each.prefill_tokens for each in engines) / played.laps
    tokens -= sum(each.prefill_tokens for each in model.baseline.engines)
    at_stake = abs(tokens) * model.fleet.cost.prefill_token / len(engines) / played.duration_s
    most = _MOST_FOR_KNOWN_HITS if model.recording.shows_cache_hits else _MOST_FOR_GUESSED_HITS
    return most * min(2 * at_stake, 1)


def _for_other_chunks(model: Model, setup: Setup, played: Played) -> float:
    """Under another token budget, more or less of a prefill may fit in what the decodes leave spare."""
    if setup.fleet.limits.max_num_batched_tokens == model.fleet.limits.max_num_batched_tokens:
        return 0
    prefill_s = played.outcome.last_engine.prefill_tokens * setup.fleet.cost.prefill_token
    return _PER_PREFILL_SHARE * prefill_s / played.outcome.duration_s
