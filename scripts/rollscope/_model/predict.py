"""One iteration's duration under a change, with an interval."""

import math
from dataclasses import replace
from functools import cached_property
from statistics import fmean

import numpy as np

from rollscope._base.words import Phrase
from rollscope._model.answers import Estimate
from rollscope._model.changes import Change, Setup, check, set_up
from rollscope._model.endings import Played, play
from rollscope._model.fit import Model
from rollscope._model.refusal import RefusalError
from rollscope._model.sensitivity import Sensitivity

# Shares of the duration, by which the interval is widened on each side.
_ALWAYS = 0.03
_FOR_CHAOS = 0.01
_PER_PREFILL_SHARE = 0.15  # under another token budget, since small chunks may ride along with the decodes
_PER_DOUBLING_OF_BATCH = 0.03  # beyond the largest that was recorded
_MOST_FOR_GUESSED_HITS, _MOST_FOR_KNOWN_HITS = 0.07, 0.04

_FEW_REQUESTS = 2000  # below this, luck matters more and replays are cheap, so several are averaged


class Predictor:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._first_draws: dict[str, Played] = {}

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
        draws = range(self._draws(setup, change))
        durations_s = [
            played.duration_s,
            *(play(set_up(model, change, draw), change).duration_s for draw in draws[1:]),
        ]
        predicted_s = fmean(durations_s)
        rivals_s = [
            predicted_s,
            *(play(set_up(rival, change), change).duration_s for rival in self._rivals(change)),
        ]
        if setup.is_dealt_by_luck:
            durations_s += [
                play(set_up(model, change, draw, shuffled=True), change).duration_s for draw in draws
            ]

        less, more = (
            each / played.outcome.duration_s for each in self._sensitivity.range_s(played.outcome.last_engine)
        )
        margin = _ALWAYS + self._for_larger_batches(played) + self._for_cache_hits(played)
        margin += self._for_other_chunks(setup, played)
        luck = played.drift + _FOR_CHAOS * _is_chaotic(setup, played) * bool(change)
        own_error = model.baseline.duration_s / recording.duration_s - 1
        low, high = max(1 + less - margin - max(own_error, 0), 0), 1 + more + margin - min(own_error, 0)
        if math.isinf(high):
            raise RefusalError("never_shown")
        high_s = (high + luck) * max(*durations_s, *rivals_s)
        unknown_limits, slowdown = self._if_limits_are_tight(setup, played, change)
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
            low_s=max(low - luck, 0) * min(*durations_s, *rivals_s),
            high_s=high_s,
            doubt_s=high * max(rivals_s) - low * min(rivals_s),
            worst_s=high_s * slowdown,
            unknown_limits=unknown_limits,
            engines=len(setup.fleet.slowdowns),
            recorded_engines=len(recording.addresses),
            notes=self._notes(setup, change),
            generated_tokens=played.generated_tokens,
            dropped_tokens=played.dropped_tokens,
        )

    @cached_property
    def _sensitivity(self) -> Sensitivity:
        return Sensitivity(self.model.costs, self.model.stalls)

    def _first_draw(self, change: Change) -> Played:
        if repr(change) not in self._first_draws:
            check(self.model, change)
            is_as_recorded = all(
                name == "keep_groups" or value == "recorded" for name, value in change.items()
            )
            outcome = self.model.baseline if is_as_recorded else None
            self._first_draws[repr(change)] = play(set_up(self.model, change), change, outcome)
        return self._first_draws[repr(change)]

    def _draws(self, setup: Setup, change: Change) -> int:
        if not change or change.get("barrier") == "off" or len(self.model.recording) >= _FEW_REQUESTS:
            return 1
        return 5 if _is_chaotic(setup, self._first_draw(change)) else 2

    def _rivals(self, change: Change) -> list[Model]:
        model = self.model
        rivals = [replace(model, fleet=replace(model.fleet, limits=limits)) for limits in model.rivals]
        gathers_groups = "router" in change or change.get("engines", math.inf) < len(model.fleet.slowdowns)
        if gathers_groups and not model.shows_sharing and model.workload.shared.any():
            rivals.append(replace(model, workload=replace(model.workload, shared=0 * model.workload.shared)))
        return rivals if change else []

    def _for_larger_batches(self, played: Played) -> float:
        """Beyond the recorded batches, a GPU may run out of spare compute."""
        largest = self.model.least.max_num_seqs
        steps = played.outcome.last_engine.steps_by_batch
        doublings = sum(
            count * batch * math.log2(batch / largest) for batch, count in steps.items() if batch > largest
        )
        return (
            _PER_DOUBLING_OF_BATCH * doublings / max(sum(count * batch for batch, count in steps.items()), 1)
        )

    def _for_cache_hits(self, played: Played) -> float:
        """It grows with the prefill time that the change adds or spares."""
        model, engines = self.model, played.outcome.engines
        tokens = sum(each.prefill_tokens for each in engines) / played.laps
        tokens -= sum(each.prefill_tokens for each in model.baseline.engines)
        at_stake = abs(tokens) * model.fleet.cost.prefill_token / len(engines) / played.duration_s
        most = _MOST_FOR_KNOWN_HITS if model.recording.shows_cache_hits else _MOST_FOR_GUESSED_HITS
        return most * min(2 * at_stake, 1)

    def _for_other_chunks(self, setup: Setup, played: Played) -> float:
        if setup.fleet.limits.max_num_batched_tokens == self.model.fleet.limits.max_num_batched_tokens:
            return 0
        prefill_s = played.outcome.last_engine.prefill_tokens * setup.fleet.cost.prefill_token
        return _PER_PREFILL_SHARE * prefill_s / played.outcome.duration_s

    def _if_limits_are_tight(self, setup: Setup, played: Played, change: Change) -> tuple[list[str], float]:
        """The unknown limits that the change may run into, and how much slower it is if they are at the recorded peaks."""
        engines, least = played.outcome.engines, self.model.least
        crowding = len(self.model.fleet.slowdowns) / len(engines)
        peaks = {
            "max_num_seqs": max(each.peak_running for each in engines),
            "kv_tokens": max(least.kv_tokens * crowding, *(each.peak_kv_tokens for each in engines)),
        }
        tightest = {
            name: getattr(least, name)
            for name, peak in peaks.items()
            if name not in change
            and math.isinf(getattr(setup.fleet.limits, name))
            and peak > 1.05 * getattr(least, name)
        }
        if not tightest:
            return [], 1
        fleet = replace(setup.fleet, limits=replace(setup.fleet.limits, **tightest))
        slowdown = play(replace(setup, fleet=fleet), change).duration_s / played.duration_s
        return [*tightest] * (slowdown > 1 + _ALWAYS), max(slowdown, 1)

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


def _is_chaotic(setup: Setup, played: Played) -> bool:
    """Whether a moment's difference can send a request to another engine, or cost it its prefix."""
    is_routed_live = setup.router not in ("sticky", "random") and len(setup.fleet.slowdowns) > 1
    fullest = max(each.peak_kv_tokens for each in played.outcome.engines)
    return is_routed_live or fullest > 0.7 * setup.fleet.limits.kv_tokens
