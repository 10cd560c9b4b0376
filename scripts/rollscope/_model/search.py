"""Find the costs, the token budget and the caching that explain an iteration's ticks best."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from rollscope._model.caching import CacheHistory, Caching
from rollscope._model.costs import CostFit, fit_costs
from rollscope._model.fleet import Fleet, Limits, StepCost
from rollscope._model.recording import NONE, Integers, Recording
from rollscope._model.replay import replay
from rollscope._model.stated import Stated
from rollscope._model.timeline import Timeline
from rollscope._model.workload import alone

_BUDGETS = [2**power for power in range(14, 5, -1)]
_CLEARLY_BETTER = 0.97  # an account replaces a more usual one only with this share of its loss
_OPENING_REQUESTS = 160
_Option = TypeVar("_Option")


class Search:
    """Each choice is tried in turn, with the others held."""

    def __init__(self, recording: Recording, stated: Stated) -> None:
        self._recording, self._stated = recording, stated
        self.history = CacheHistory(recording)
        self.budget: float = stated.max_num_batched_tokens or math.inf
        self.stalls = True
        self.caching = Caching(
            is_on=stated.prefix_cache is not False,
            group_share=float(recording.chains.have_groups),
            kv_tokens=stated.kv_tokens or math.inf,
        )
        token_s = (recording.finish_s - recording.first_token_s) / np.maximum(recording.output - 1, 1)
        self._cost = StepCost(float(np.median(token_s)), 0, 0, 0, 0)
        self.timeline = Timeline(recording, np.full(len(recording), self._cost.step))

        if recording.shows_cache_hits:
            self._choose_caching(self._distance_from_cached)
        self._settle()
        self._choose_stalls()
        for _ in range(2):
            before = self.caching, self.budget
            if not recording.shows_cache_hits:
                self._choose_caching(lambda caching: self._fit(self.history.hits(caching)).loss())
            if self.stalls and not stated.max_num_batched_tokens:
                self._choose_budget()
            if before == (self.caching, self.budget):
                break
            self._settle()

    @property
    def hits(self) -> Integers:
        expected, cached = self.history.hits(self.caching), self._recording.cached
        return np.where(np.isfinite(cached), cached, expected).astype(int)

    def _fit(self, hits: Integers, budget: float | None = None, stalls: bool | None = None) -> CostFit:
        rows = self.timeline.rows(
            self._cost, hits, budget or self.budget, self.stalls if stalls is None else stalls
        )
        return fit_costs(rows, len(self._recording.addresses))

    def _settle(self) -> None:
        """The rows depend a little on the costs that they are to give."""
        hits = self.hits
        for _ in range(2):
            self._cost = cost = self._fit(hits).cost
            if not self.timeline.is_timed.all():
                tokens = self._recording.prompt - hits
                token_s = (
                    cost.prefill_token + cost.unbatched_token + cost.attended_token * (hits + tokens / 2)
                )
                steps_s = self.timeline.step_s(cost)[self.timeline.first - 1] * np.maximum(
                    tokens / self.budget, 1
                )
                self.timeline = Timeline(self._recording, steps_s + tokens * token_s)
        rows = self.timeline.rows(self._cost, hits, self.budget, self.stalls)
        self.fit = fit_costs(rows, len(self._recording.addresses), rounds=5)

    def _choose_stalls(self) -> None:
        unbatched = self._fit(self.hits, stalls=False)
        if (
            unbatched.loss(of_decodes=True) < 0.6 * self.fit.loss(of_decodes=True) - 0.02
            and len(self._recording) >= 50
        ):
            self.stalls, self.budget = False, math.inf
            self._settle()

    def _choose_budget(self) -> None:
        hits = self.hits
        longest_stretch = np.bincount(self.timeline.stretch, self._recording.prompt - hits).max()
        budgets = [each for each in _BUDGETS if self.timeline.decoding.max() < each < longest_stretch]
        self.budget = _best([math.inf, *budgets], lambda budget: self._fit(hits, budget).loss())
        # A few bursts hardly move the loss. But a budget spreads their first tokens, which a replay shows.
        recording = self._recording
        first_finish_s = np.full(len(recording.addresses), math.inf)
        np.minimum.at(first_finish_s, recording.engine, recording.finish_s)
        opening = (recording.first_token_s < first_finish_s[recording.engine]) & (recording.parent == NONE)
        opening &= np.cumsum(opening) <= _OPENING_REQUESTS
        if not opening.any():
            return
        workload = alone(recording, self.history.observed_prefixes(self.caching), opening)
        slowdowns = tuple(self.fit.slowdowns.tolist())

        def error_s(budget: float) -> float:
            limits = Limits(max_num_batched_tokens=budget, prefix_cache=self.caching.is_on)
            outcome = replay(workload, Fleet(self.fit.cost, slowdowns, 0, limits))
            errors_s = outcome.first_token_s - recording.first_token_s[opening]
            return float(np.mean(np.abs(errors_s - np.median(errors_s)))) + self._cost.step / 4

        self.budget = _best([self.budget, math.inf, *budgets], error_s, margin=0.7)

    def _choose_caching(self, loss: Callable[[Caching], float]) -> None:
        recording, history = self._recording, self.history
        losses: dict[bytes, float] = {}  # many accounts give the same hits

        def remembered(caching: Caching) -> float:
            key = history.hits(caching).tobytes()
            if key not in losses:
                losses[key] = loss(caching)
            return losses[key]

        def choose(field: str, *values: object) -> None:
            options = (replace(self.caching, **{field: value}) for value in values)  # type: ignore[arg-type]
            self.caching = _best(options, remembered)

        self.caching = replace(self.caching, is_on=self._stated.prefix_cache is not False)
        usual = float(recording.chains.have_groups)
        choose("group_share", usual, 1 - usual, 0.5)
        if self.caching.group_share or recording.shows_cache_hits:
            share = self.caching.group_share
            choose("group_share", share, *(each for each in (share - 0.25, share + 0.25) if 0 < each < 1))
        choose("keeps_old_turns", True, False)
        needed = history.sizes_needed(self.caching)
        if not self._stated.kv_tokens and len(needed):
            # No cache is smaller than what ran on it at once.
            least = 0.7 * float(np.quantile(self.timeline.contexts, 0.9))
            sizes = np.geomspace(max(needed.min() / 2, least, 1), needed.max(), 7)
            choose("kv_tokens", math.inf, *sizes[-2::-1])
            spacing = sizes[1] / sizes[0]
            for _ in range(4 * math.isfinite(self.caching.kv_tokens)):
                size, spacing = self.caching.kv_tokens, math.sqrt(spacing)
                self.caching = min(
                    (replace(self.caching, kv_tokens=size * spacing**side) for side in (0, -1, 1)),
                    key=remembered,
                )
        choose("holds_replies", True, False)
        if self._stated.prefix_cache is None:
            off = replace(self.caching, is_on=False, kv_tokens=self._stated.kv_tokens or math.inf)
            # A cache that shows no hit at all is more likely off than always too small.
            if (not history.hits(self.caching).any() and len(needed)) or (
                remembered(off) <= remembered(self.caching) / _CLEARLY_BETTER
                and history.hits(self.caching).any()
            ):
                self.caching = replace(off, group_share=usual, holds_replies=True, keeps_old_turns=True)

    def _distance_from_cached(self, caching: Caching) -> float:
        return float(np.nanmean(np.abs(self.history.hits(caching) - self._recording.cached)))


def _best(
    options: Iterable[_Option], loss: Callable[[_Option], float], margin: float = _CLEARLY_BETTER
) -> _Option:
    """The first is the usual one, and stands unless another is clearly better."""
    losses = {option: loss(option) for option in options}
    usual, best = next(iter(losses)), min(losses, key=losses.__getitem__)
    return best if losses[best] < margin * losses[usual] else usual
