"""Fit a model to an iteration. The limits that the user has not stated are those under which it replays itself best."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rollscope._model.costs import CostFit
from rollscope._model.engine import BLOCK_WASTE
from rollscope._model.fleet import Fleet, Limits
from rollscope._model.recording import Floats, Recording
from rollscope._model.replay import Outcome, replay
from rollscope._model.routing import Routing, recorded_routing
from rollscope._model.search import Search
from rollscope._model.stated import Stated
from rollscope._model.workload import Workload, recorded_workload

_HELD_STEPS = 2  # a request that is passed over for so many steps waits for a slot or for memory
_BISECTIONS = 6


@dataclass(frozen=True)
class Model:
    recording: Recording
    workload: Workload
    fleet: Fleet
    costs: CostFit
    baseline: Outcome  # the replay with no change
    rivals: list[Limits]  # others that explain the iteration as well
    least: Limits  # the tightest that the recording allows, where it never reached a limit
    routing: Routing
    stalls: bool  # whether a prefill holds up its engine's batch
    shows_sharing: bool  # whether a group's trajectories ever met on an engine


def fit(recording: Recording, stated: Stated) -> Model:
    search = Search(recording, stated)
    caching = search.caching
    workload = recorded_workload(recording, search.history.observed_prefixes(caching))
    queues = _Queues(search)
    limits = Limits(
        stated.max_num_seqs or math.inf, stated.kv_tokens or math.inf, search.budget, caching.is_on
    )
    slowdowns = tuple(search.fit.slowdowns.tolist())
    fleet = Fleet(search.fit.cost, slowdowns, queues.latency_s(), limits, caching.keeps_old_turns)
    trials = _Trials(recording, workload, fleet)

    options = [limits]
    if not stated.max_num_seqs and queues.slots:
        options.insert(0, replace(limits, max_num_seqs=queues.slots))
    candidates = list(options)
    evicts = math.isfinite(caching.kv_tokens)
    if not stated.kv_tokens and (evicts or queues.kv_tokens):
        guess = caching.kv_tokens if evicts else queues.kv_tokens
        for option in options:
            candidates.append(replace(option, kv_tokens=guess))
        if min(map(trials.misfit, candidates)) > 0.01:
            nearest = min(candidates[len(options) :], key=trials.misfit)
            candidates.append(trials.with_kv_bisected(nearest))
    best = min(candidates, key=trials.misfit)
    # Of those that fit about as well, the first assumes least.
    fitting = [each for each in candidates if trials.misfit(each) <= 1.25 * trials.misfit(best) + 0.01]
    if evicts and not stated.kv_tokens:
        fitting = [each for each in fitting if math.isfinite(each.kv_tokens)] or fitting
    chosen = (
        fitting[0]
        if math.isinf(fitting[0].kv_tokens) or math.isinf(best.kv_tokens)
        else replace(fitting[0], kv_tokens=best.kv_tokens)
    )

    baseline = trials.outcome(chosen)
    needed = search.history.sizes_needed(caching) if caching.is_on else np.zeros(1)
    peak_kv_tokens = max(engine.peak_kv_tokens for engine in baseline.engines)
    least = replace(
        chosen,
        max_num_seqs=_known_or(chosen.max_num_seqs, queues.peak_running),
        kv_tokens=_known_or(
            chosen.kv_tokens, max(peak_kv_tokens, needed.max(initial=0)) + BLOCK_WASTE * queues.peak_running
        ),
    )
    rivals = [each for each in fitting if each.max_num_seqs != chosen.max_num_seqs][:1]
    return Model(
        recording,
        workload,
        replace(fleet, limits=chosen),
        search.fit,
        baseline,
        rivals,
        least,
        recorded_routing(recording),
        search.stalls,
        search.history.shows_sharing and caching.is_on,
    )


def _known_or(limit: float, peak: float) -> float:
    return limit if math.isfinite(limit) else peak


class _Queues:
    """What the engines held when they took a request that they had kept waiting."""

    def __init__(self, search: Search) -> None:
        self._search = search
        timeline = self._timeline = search.timeline
        self._step_s = timeline.step_s(search.fit.cost)
        passed = np.append(0, np.cumsum(timeline.lengths_s / self._step_s * (timeline.prefilling < 0.5)))
        self._held_steps = passed[timeline.begin] - passed[timeline.add]
        is_held = self._held_steps > _HELD_STEPS
        ends = np.where(timeline.was_preempted, timeline.first, timeline.finish)
        running = timeline.during(timeline.begin, ends) + timeline.during(
            timeline.resume, timeline.finish, timeline.was_preempted.astype(float)
        )
        self.peak_running = int(running.max())
        self.slots, self.kv_tokens = 0, 0.0
        if is_held.sum() >= 3 or timeline.was_preempted.any():
            admissions = timeline.first[is_held | timeline.was_preempted] - 1
            # Slots are a ceiling that most of them met. The KV cache has room for more requests or for fewer.
            ceiling = int(np.quantile(running[timeline.first - 1], 0.99, method="higher"))
            self.slots = ceiling if np.median(running[admissions]) >= 0.98 * ceiling else 0
            self.kv_tokens = float(np.quantile(self._kv_used()[admissions], 0.8))

    def _kv_used(self) -> Floats:
        timeline, recording = self._timeline, self._timeline.recording
        rate = recording.output / np.maximum(recording.finish_s - recording.first_token_s, 1e-3)
        grown = timeline.during(timeline.first, timeline.finish, rate) * timeline.ticks_s[:-1]
        grown -= timeline.during(timeline.first, timeline.finish, rate * timeline.ticks_s[timeline.first])
        return (
            timeline.during(timeline.begin, timeline.finish, (recording.prompt + BLOCK_WASTE).astype(float))
            + grown
        )

    def latency_s(self) -> float:
        """What the first token took beyond the engine's steps, where a request was prefilled alone and at once."""
        search, timeline, recording = self._search, self._timeline, self._timeline.recording
        cost, hits = search.fit.cost, search.hits
        tokens = recording.prompt - hits
        steps = np.maximum(np.ceil(tokens / search.budget), 1) + (timeline.decoding[timeline.add] > 0.5) / 2
        prefill_s = tokens * (cost.prefill_token + cost.attended_token * (hits + tokens / 2))
        stepped_s = (steps * self._step_s[timeline.begin] + prefill_s) * search.fit.slowdowns[
            recording.engine
        ]
        beyond_s = recording.first_token_s - recording.add_s - stepped_s - tokens * cost.unbatched_token
        is_alone = (np.bincount(timeline.stretch)[timeline.stretch] == 1) & (
            timeline.prefilling[timeline.add - 1] < 0.5
        )
        is_prompt = (is_alone | (not search.stalls)) & timeline.is_timed & (self._held_steps <= _HELD_STEPS)
        return float(np.median(beyond_s[is_prompt])) if is_prompt.sum() >= 3 else 0.0


class _Trials:
    """Replays of the iteration as it was, under limits that it may have had."""

    def __init__(self, recording: Recording, workload: Workload, fleet: Fleet) -> None:
        self._recording, self._workload, self._fleet = recording, workload, fleet
        self._outcomes: dict[Limits, Outcome] = {}

    def outcome(self, limits: Limits) -> Outcome:
        if limits not in self._outcomes:
            self._outcomes[limits] = replay(self._workload, replace(self._fleet, limits=limits))
        return self._outcomes[limits]

    def misfit(self, limits: Limits) -> float:
        """How far the mean times to the first token and after it are off, as a share of their sum."""
        recording, outcome = self._recording, self.outcome(limits)
        decode_s = np.mean(recording.finish_s - recording.first_token_s)
        decode_error_s = np.mean(outcome.finish_s - outcome.first_token_s) - decode_s
        return float(
            (abs(self._ttft_error_s(limits)) + abs(decode_error_s)) / (recording.mean_ttft_s + decode_s)
        )

    def with_kv_bisected(self, limits: Limits) -> Limits:
        low, high = limits.kv_tokens / 1.5, limits.kv_tokens * 1.5
        tried = [limits]
        for _ in range(_BISECTIONS):
            size = tried[-1].kv_tokens
            low, high = (size, high) if self._ttft_error_s(tried[-1]) > 0 else (low, size)
            tried.append(replace(limits, kv_tokens=math.sqrt(low * high)))
        return min(tried, key=self.misfit)

    def _ttft_error_s(self, limits: Limits) -> float:
        outcome = self.outcome(limits)
        return float(np.mean(outcome.first_token_s - outcome.arrival_s)) - self._recording.mean_ttft_s
