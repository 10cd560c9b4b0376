"""Find the costs, the caching and the token budget that explain an iteration's ticks best."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rollscope._model.cache_search import CacheSearch
from rollscope._model.caching import CacheHistory, Caching
from rollscope._model.choosing import best
from rollscope._model.costs import CostFit, fit_costs
from rollscope._model.fleet import Fleet, Limits, StepCost
from rollscope._model.recording import NONE, Integers, Recording
from rollscope._model.replay import replay
from rollscope._model.rows import Account, rows_of
from rollscope._model.stated import Stated
from rollscope._model.timeline import Timeline
from rollscope._model.workload import alone

_BUDGETS = [2**power for power in range(14, 5, -1)]
_OPENING_REQUESTS = 96
_FEWEST_TO_DOUBT_STALLS = 50


class Search:
    """Each choice is made in turn, with the others held, until none changes."""

    def __init__(self, recording: Recording, stated: Stated) -> None:
        self._recording, self._stated = recording, stated
        self.history = CacheHistory(recording)
        self.stalls = True
        self._recomputed: float | None = None
        self.budget: float = stated.max_num_batched_tokens or math.inf
        self.caching = usual = Caching(
            is_on=stated.prefix_cache is not False,
            holds_replies=recording.prompts_hold_replies,
            group_share=float(recording.chains.have_groups),
            kv_tokens=stated.kv_tokens or math.inf,
        )
        token_s = (recording.finish_s - recording.first_token_s) / np.maximum(recording.output - 1, 1)
        self._cost = StepCost(float(np.median(token_s)), 0, 0, 0, 0)
        self.timeline = Timeline(recording, np.full(len(recording), self._cost.step))

        if recording.shows_cache_hits:
            self.caching = CacheSearch(self.history, stated, usual, self._distance_from_cached).run()
        self._settle()
        if len(recording) >= _FEWEST_TO_DOUBT_STALLS:
            self._doubt_stalls()
        usual = usual if self.stalls else self.caching
        for _ in range(2):
            before = self.caching, self.budget
            if not recording.shows_cache_hits:
                self.caching = CacheSearch(
                    self.history, stated, usual, lambda hits: self._fit(hits).loss()
                ).run()
            if self.caching != before[0]:
                self._settle()
            if self.stalls and not stated.max_num_batched_tokens:
                self._choose_budget()
            if self.budget != before[1]:
                self._settle()
            if before == (self.caching, self.budget) or self.fit.loss() < 0.5 or not self.stalls:
                break

    def allow_for_recomputed(self, tokens: float) -> None:
        """Fit again, so that a replay's preemptions don't add time that the costs already hold."""
        self._recomputed = tokens
        self._settle()

    @property
    def hits(self) -> Integers:
        expected, cached = self.history.hits(self.caching), self._recording.cached
        return np.where(np.isfinite(cached), cached, expected).astype(int)

    def _distance_from_cached(self, hits: Integers) -> float:
        """In per cent of the prompts' tokens."""
        return float(100 * np.nanmean(np.abs(hits - self._recording.cached)) / self._recording.prompt.mean())

    def _fit(self, hits: Integers, rounds: int = 3, **other: Any) -> CostFit:
        account = replace(Account(self._cost, hits, self.budget, self.stalls, self._recomputed), **other)
        return fit_costs(rows_of(self.timeline, account), len(self._recording.addresses), rounds)

    def _settle(self) -> None:
        """The rows depend a little on the costs that they are to give."""
        hits = self.hits
        tokens = self._recording.prompt - hits
        for _ in range(2):
            self._cost = cost = self._fit(hits).cost
            if not self.timeline.is_timed.all():
                steps_s = self.timeline.step_s(cost)[self.timeline.first - 1] * np.maximum(
                    tokens / self.budget, 1
                )
                self.timeline = Timeline(self._recording, steps_s + cost.prefill_s(tokens, hits))
        self.fit = self._fit(hits, rounds=5)

    def _doubt_stalls(self) -> None:
        """Real engines stall, so only clear ticks can deny it. The hits are not yet known, only guessed."""
        guesses = [self.hits]
        if not self._recording.shows_cache_hits:
            guesses.append(self.history.hits(replace(self.caching, group_share=0, keeps_old_turns=False)))
        fits = [self._fit(hits, stalls=False) for hits in guesses]
        unbatched = min(fits, key=CostFit.loss)
        fits_decodes = unbatched.loss(of_decodes=True) < 1.05 * self.fit.loss(of_decodes=True)
        if fits_decodes and unbatched.loss() < 0.9 * self.fit.loss() - 0.02:
            self.stalls, self.budget = False, math.inf
            if unbatched is not fits[0]:
                self.caching = replace(self.caching, group_share=0, keeps_old_turns=False)
            self._settle()

    def _choose_budget(self) -> None:
        recording, hits = self._recording, self.hits
        longest_stretch = np.bincount(self.timeline.stretch, recording.prompt - hits).max()
        budgets = [
            math.inf,
            *(each for each in _BUDGETS if self.timeline.decoding.max() < each < longest_stretch),
        ]
        self.budget = best(budgets, lambda budget: self._fit(hits, budget=budget).loss())

        # A few bursts hardly move the loss. But a budget spreads their first tokens, which a replay shows.
        first_finish_s = np.full(len(recording.addresses), math.inf)
        np.minimum.at(first_finish_s, recording.engine, recording.finish_s)
        opening = (recording.first_token_s < first_finish_s[recording.engine]) & (recording.parent == NONE)
        by_engine = np.argsort(recording.engine, kind="stable")
        opening[by_engine] &= np.cumsum(opening[by_engine]) <= _OPENING_REQUESTS
        if not opening.any():
            return
        workload = alone(recording, self.history.observed_prefixes(self.caching), opening)
        slowdowns = tuple(self.fit.slowdowns.tolist())

        def error_s(budget: float) -> float:
            limits = Limits(max_num_batched_tokens=budget, prefix_cache=self.caching.is_on)
            outcome = replay(workload, Fleet(self.fit.cost, slowdowns, 0, limits))
            errors_s = outcome.first_token_s - recording.first_token_s[opening]
            return float(np.mean(np.abs(errors_s - np.median(errors_s)))) + self._cost.step / 4

        self.budget = best([self.budget, *budgets], error_s, margin=0.7)
