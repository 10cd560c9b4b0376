"""Find the account of the prefix caches whose hits fit a recording best."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rollscope._model.caching import CacheHistory, Caching
from rollscope._model.choosing import best
from rollscope._model.recording import Integers
from rollscope._model.stated import Stated

# The KV sizes that are tried first would keep these shares of the prefixes.
_KEPT_SHARES = (0.98, 0.9, 0.75, 0.6, 0.45, 0.3, 0.15, 0.05, 0)
_REFINEMENTS = 4
_GOOD_FIT = 1  # below this loss, only small corrections are looked for


class CacheSearch:
    def __init__(
        self, history: CacheHistory, stated: Stated, usual: Caching, loss: Callable[[Integers], float]
    ) -> None:
        """`loss` judges each request's hits."""
        self._history, self._stated, self._usual, self._loss_of_hits = history, stated, usual, loss
        self._losses: dict[bytes, float] = {}  # many accounts give the same hits

    def run(self) -> Caching:
        usual = self._usual
        if not usual.is_on:
            return usual
        # Sharing and eviction must be found together: with one wrong, no value of the other fits.
        found = self._with_best_size(usual)
        for other in (
            replace(usual, group_share=1 - usual.group_share),
            replace(usual, keeps_old_turns=False),
        ):
            if self._loss(found) > _GOOD_FIT:
                found = best([found, self._with_best_size(other)], self._loss)
        shares = (replace(found, group_share=each) for each in (0, 1, 0.5))
        found = best([found, *shares], self._loss)
        if found.group_share == 0.5 or self._loss(found) > _GOOD_FIT:
            found = best([found, *(replace(found, group_share=each) for each in (0.25, 0.75))], self._loss)
        found = best([replace(found, keeps_old_turns=each) for each in (True, False)], self._loss)
        found = best([found, replace(found, holds_replies=False)], self._loss)

        # A size may only have stood in for what was found since.
        off, roomy = replace(usual, is_on=False), replace(found, kv_tokens=usual.kv_tokens)
        found = best([roomy, found], self._loss)
        if self._stated.prefix_cache:
            return found
        # A cache that shows hardly a hit is more likely off than nearly always too small.
        return found if self._loss(found) < 0.75 * self._loss(off) else best([roomy, off], self._loss)

    def _with_best_size(self, caching: Caching) -> Caching:
        needed = self._history.sizes_needed(caching)
        if self._stated.kv_tokens or not len(needed):
            return caching

        def loss(size: float) -> float:
            return self._loss(replace(caching, kv_tokens=size))

        least = max(self._history.least_size(caching), 1)
        sizes = np.maximum(np.quantile(needed, [1, *_KEPT_SHARES]), least).tolist()
        if self._loss(caching) < min(_GOOD_FIT, loss(sizes[1])):
            return caching
        place = min(range(len(sizes)), key=lambda place: loss(sizes[place]))
        size, higher, lower = sizes[place], sizes[max(place - 1, 0)], sizes[min(place + 1, len(sizes) - 1)]
        step = max(higher - size, size - lower)
        for _ in range(_REFINEMENTS):
            step /= 2
            size = min(size, max(size - step, least), size + step, key=loss)
        return best([caching, replace(caching, kv_tokens=round(size))], self._loss)

    def _loss(self, caching: Caching) -> float:
        hits = self._history.hits(caching)
        if (key := hits.tobytes()) not in self._losses:
            self._losses[key] = self._loss_of_hits(hits)
        return self._losses[key]
