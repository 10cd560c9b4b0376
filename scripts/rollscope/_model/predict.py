"""One iteration's duration under a change, with an interval."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from rollscope._base.words import Phrase
from rollscope._model import workload as workloads
from rollscope._model.answers import Estimate
from rollscope._model.changes import Change, Setup, check, set_up
from rollscope._model.engine import BLOCK_WASTE
from rollscope._model.fit import Model
from rollscope._model.refusal import RefusalError
from rollscope._model.replay import Outcome, replay
from rollscope._model.sensitivity import Sensitivity

# Shares of the duration, by which the interval is widened on each side.
_ALWAYS = 0.03
_PER_DOUBLING_OF_BATCH = 0.03  # beyond the largest that was recorded
_MOST_FOR_GUESSED_HITS, _MOST_FOR_KNOWN_HITS = 0.1, 0.04

_LAPS = 3
_FEW_REQUESTS = 2000  # below this, luck matters more and replays are cheap, so several are averaged


@dataclass(frozen=True)
class _Played:
    outcome: Outcome
    duration_s: float
    laps: int = 1
    generated_tokens: float = 0
    dropped_tokens: float = 0


class Predictor:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._first_draws: dict[str, _Played] = {}

    def rough_s(self, change: Change) -> float:
        """From one replay, which the estimate then uses too."""
        return self._first_draw(change).duration_s

    def estimate_or_reason(self, change: Change) -> Estimate | Phrase:
        try:
            return self._estimate(change)
        except RefusalError as error:
            return error.reason

    def _estimate(self, change: Change) -> Estimate:
        model, recording = self.model, self.model.recording
        setup, played = set_up(model, change), self._first_draw(change)
        draws = range(3 if len(recording) < _FEW_REQUESTS and change else 1)
        durations_s = [
            played.duration_s,
            *(_play(set_up(model, change, draw), change).duration_s for draw in draws[1:]),
        ]
        predicted_s = fmean(durations_s)
        rivals_s = [
            predicted_s,
            *(_play(set_up(rival, change), change).duration_s for rival in self._rivals(change)),
        ]
        if setup.is_dealt_by_luck:
            durations_s += [
                _play(set_up(model, change, draw, shuffled=True), change).duration_s for draw in draws
            ]

        less, more = (
            each / played.outcome.duration_s for each in self._sensitivity.range_s(played.outcome.last_engine)
        )
        margin = _ALWAYS + self._for_larger_batches(played) + self._for_cache_hits(played)
        own_error = model.baseline.duration_s / recording.duration_s - 1
        low, high = max(1 + less - margin - max(own_error, 0), 0), 1 + more + margin - min(own_error, 0)
        if math.isinf(high):
            raise RefusalError("never_shown")
        high_s = worst_s = high * max(*durations_s, *rivals_s)
        if unknown_limits := self._limits_exceeded(setup, played, change):
            tightest = {name: getattr(model.least, name) for name in unknown_limits}
            tight_s = _play(set_up(model, {**change, **tightest}), change).duration_s
            worst_s = max(high_s, high * tight_s)
        baseline = model.baseline
        latencies_s = (
            np.mean(baseline.finish_s - baseline.arrival_s),
            np.mean(recording.finish_s - recording.add_s),
        )
        return Estimate(
            recorded_s=recording.duration_s,
            replayed_s=baseline.duration_s,
            latency_error=float(latencies_s[0] / latencies_s[1] - 1),
            predicted_s=predicted_s,
            low_s=low * min(*durations_s, *rivals_s),
            high_s=high_s,
            doubt_s=high * max(rivals_s) - low * min(rivals_s),
            worst_s=worst_s,
            unknown_limits=unknown_limits if worst_s > (1 + _ALWAYS) * high_s else [],
            engines=len(setup.fleet.slowdowns),
            recorded_engines=len(recording.addresses),
            notes=self._notes(setup, change),
            generated_tokens=played.generated_tokens,
            dropped_tokens=played.dropped_tokens,
        )

    @cached_property
    def _sensitivity(self) -> Sensitivity:
        return Sensitivity(self.model.costs, self.model.stalls)

    def _first_draw(self, change: Change) -> _Played:
        if repr(change) not in self._first_draws:
            check(self.model, change)
            is_as_recorded = all(
                name == "keep_groups" or value == "recorded" for name, value in change.items()
            )
            outcome = self.model.baseline if is_as_recorded else None
            self._first_draws[repr(change)] = _play(set_up(self.model, change), change, outcome)
        return self._first_draws[repr(change)]

    def _rivals(self, change: Change) -> list[Model]:
        model = self.model
        rivals = [replace(model, fleet=replace(model.fleet, limits=limits)) for limits in model.rivals]
        gathers_groups = "router" in change or change.get("engines", math.inf) < len(model.fleet.slowdowns)
        if gathers_groups and not model.shows_sharing and model.workload.shared.any():
            rivals.append(replace(model, workload=replace(model.workload, shared=0 * model.workload.shared)))
        return rivals if change else []

    def _for_larger_batches(self, played: _Played) -> float:
        """Beyond the recorded batches, a GPU may run out of spare compute."""
        largest = self.model.least.max_num_seqs
        steps = played.outcome.last_engine.steps_by_batch
        doublings = sum(
            count * batch * math.log2(batch / largest) for batch, count in steps.items() if batch > largest
        )
        return (
            _PER_DOUBLING_OF_BATCH * doublings / max(sum(count * batch for batch, count in steps.items()), 1)
        )

    def _for_cache_hits(self, played: _Played) -> float:
        """It grows with the prefill time that the change adds or spares."""
        model, engines = self.model, played.outcome.engines
        tokens = sum(each.prefill_tokens for each in engines) / played.laps
        tokens -= sum(each.prefill_tokens for each in model.baseline.engines)
        at_stake = abs(tokens) * model.fleet.cost.prefill_token / len(engines) / played.duration_s
        most = _MOST_FOR_KNOWN_HITS if model.recording.shows_cache_hits else _MOST_FOR_GUESSED_HITS
        return most * min(2 * at_stake, 1)

    def _limits_exceeded(self, setup: Setup, played: _Played, change: Change) -> list[str]:
        engines, least = played.outcome.engines, self.model.least
        running = max(each.peak_running for each in engines)
        kv_tokens = max(each.peak_kv_tokens for each in engines) + BLOCK_WASTE * running
        crowding = len(self.model.fleet.slowdowns) / len(engines)
        peaks = {"max_num_seqs": running, "kv_tokens": max(kv_tokens, least.kv_tokens * crowding)}
        return [
            name
            for name, peak in peaks.items()
            if name not in change
            and math.isinf(getattr(setup.fleet.limits, name))
            and peak > 1.05 * getattr(least, name)
        ]

    def _notes(self, setup: Setup, change: Change) -> list[str]:
        """Keys of the table [replay.notes] in the locale files."""
        recording, workload = self.model.recording, self.model.workload
        starts_late = np.mean(workload.start_s) > 0.1 * recording.duration_s
        applies = {
            "open_loop": bool(change) and not recording.chains.are_trajectories,
            "late_starts": bool(change) and recording.chains.are_trajectories and starts_late,
            "no_cap": change.get("concurrency") == "none" and math.isinf(workload.concurrency),
            "kept_engines": len(setup.fleet.slowdowns) < len(recording.addresses)
            and len(set(self.model.fleet.slowdowns)) > 1,
            "cut_replies": change.get("max_tokens", math.inf) < recording.output.max(),
            "no_barrier": change.get("barrier") == "off",
        }
        return [note for note, does in applies.items() if does]


def _play(setup: Setup, change: Change, outcome: Outcome | None = None) -> _Played:
    workload = setup.workload
    if change.get("barrier") == "off":
        return _without_barrier(setup)
    outcome = outcome or replay(workload, setup.fleet, setup.router)
    if "keep_groups" not in change:
        return _Played(outcome, outcome.duration_s)
    ends_s = np.zeros(workload.group.max() + 1)
    np.maximum.at(ends_s, workload.group, outcome.end_s)
    stop_s = float(np.sort(ends_s)[max(math.ceil(change["keep_groups"] * len(ends_s) - 1e-9), 1) - 1])
    decode_s = np.maximum(outcome.finish_s - outcome.first_token_s, 1e-9)
    tokens = workload.output * np.clip((stop_s - outcome.first_token_s) / decode_s, 0, 1)
    is_dropped = ends_s[workload.group[workload.chain]] > stop_s
    return _Played(outcome, stop_s, 1, float(tokens.sum()), float(tokens[is_dropped].sum()))


def _without_barrier(setup: Setup) -> _Played:
    """By Little's law, a rollout's worth of trajectories takes their summed durations over the number in flight."""
    workload, endless = setup.workload, workloads.repeated(setup.workload, _LAPS)
    outcome = replay(endless, setup.fleet, setup.router)
    # Each request counts as it was in the last lap in which it ran before the engines began to drain.
    lap = np.maximum(np.sum(outcome.finish_s.reshape(_LAPS, -1) <= outcome.start_s.max(), axis=0) - 1, 0)
    took_s = (outcome.finish_s - outcome.arrival_s).reshape(_LAPS, -1)[lap, np.arange(len(lap))]
    first_lap_s = (outcome.finish_s - outcome.arrival_s)[: len(lap)]
    chains = len(workload.start_s)
    durations_s = (outcome.end_s - outcome.start_s)[:chains] + workload.handover_s
    # A trajectory whose requests overlap lasts less than their sum.
    overlap = min(1, durations_s.sum() / (first_lap_s.sum() + workload.gap_s.sum() + workload.tail_s.sum()))
    return _Played(
        outcome,
        float(durations_s.sum() + overlap * (took_s - first_lap_s).sum()) / endless.concurrency,
        _LAPS,
    )
