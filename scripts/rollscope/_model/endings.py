"""How long a replayed rollout takes: to its last trajectory, to enough of its groups, or with no barrier."""

import math
from dataclasses import dataclass

import numpy as np

from rollscope._model.changes import Change, Setup
from rollscope._model.replay import Outcome, replay
from rollscope._model.workload import Workload, repeated

_FEWEST_LAPS, _MOST_LAPS = 3, 12
_REQUESTS_IN_ALL_LAPS = 6_000


@dataclass(frozen=True)
class Played:
    outcome: Outcome
    duration_s: float
    laps: int = 1
    drift: float = 0  # the share by which the last laps differ from those before
    generated_tokens: float = 0  # until the rollout stops
    dropped_tokens: float = 0


def play(setup: Setup, change: Change, outcome: Outcome | None = None) -> Played:
    """`outcome` is the replay of `setup`, if that is at hand."""
    if change.get("barrier") == "off":
        return _without_barrier(setup)
    outcome = outcome or replay(setup.workload, setup.fleet, setup.router)
    if "keep_groups" in change:
        return _first_groups(setup.workload, outcome, change["keep_groups"])
    return Played(outcome, outcome.duration_s)


def _first_groups(workload: Workload, outcome: Outcome, share: float) -> Played:
    ends_s = np.zeros(workload.group.max() + 1)
    np.maximum.at(ends_s, workload.group, outcome.end_s)
    stop_s = float(np.sort(ends_s)[max(math.ceil(share * len(ends_s) - 1e-9), 1) - 1])
    decode_s = np.maximum(outcome.finish_s - outcome.first_token_s, 1e-9)
    tokens = workload.output * np.clip((stop_s - outcome.first_token_s) / decode_s, 0, 1)
    is_dropped = ends_s[workload.group[workload.chain]] > stop_s
    return Played(
        outcome, stop_s, generated_tokens=float(tokens.sum()), dropped_tokens=float(tokens[is_dropped].sum())
    )


def _without_barrier(setup: Setup) -> Played:
    """By Little's law, the time per rollout is its trajectories' summed time over the number in flight."""
    workload = setup.workload
    laps = min(max(_REQUESTS_IN_ALL_LAPS // len(workload.chain), _FEWEST_LAPS), _MOST_LAPS)
    endless = repeated(workload, laps)
    outcome = replay(endless, setup.fleet, setup.router)
    took_s = (outcome.finish_s - outcome.arrival_s).reshape(laps, -1)
    first_lap_s = (outcome.end_s - outcome.start_s + workload.handover_s)[: len(workload.start_s)].sum()
    # A trajectory whose requests overlap lasts less than their sum.
    overlap = min(1, first_lap_s / (took_s[0].sum() + workload.gap_s.sum() + workload.tail_s.sum()))

    # A request counts in those laps in which it finished before the engines began to drain.
    full_laps = np.maximum(np.sum(outcome.finish_s.reshape(laps, -1) <= outcome.start_s.max(), axis=0), 1)
    lap = np.arange(laps)[:, None]

    def duration_s(skipped_share: float) -> float:
        counts = (lap < full_laps) & (lap >= (full_laps * skipped_share).astype(int))
        settled_s = np.average(took_s, axis=0, weights=counts)
        return float(first_lap_s + overlap * (settled_s - took_s[0]).sum()) / endless.concurrency

    settled_s = duration_s(1 / 2)
    return Played(outcome, settled_s, laps, drift=abs(settled_s / duration_s(1 / 4 if laps > 4 else 0) - 1))
