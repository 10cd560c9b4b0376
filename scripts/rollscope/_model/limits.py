"""Infer the slots and the KV size, unless stated: those under which the iteration replays itself best."""

import math
from dataclasses import replace

import numpy as np

from rollscope._model.fleet import Fleet, Limits
from rollscope._model.recording import Recording
from rollscope._model.replay import Outcome, replay
from rollscope._model.waiting import Ceilings
from rollscope._model.workload import Workload

_BISECTIONS = 6
_CLOSE = 0.01  # a misfit that is not worth lowering


class LimitSearch:
    def __init__(self, recording: Recording, workload: Workload, fleet: Fleet) -> None:
        """The limits of `fleet` are the stated ones."""
        self._recording, self._workload, self._fleet = recording, workload, fleet
        self._outcomes: dict[Limits, Outcome] = {}

    def run(self, seen: Ceilings, evicting_size: float) -> list[Limits]:
        """The best, and any that explains the waits as well. `evicting_size` is what lost prefixes show."""
        stated = self._fleet.limits
        slotted = (
            replace(stated, max_num_seqs=seen.slots)
            if seen.slots and math.isinf(stated.max_num_seqs)
            else stated
        )
        if math.isfinite(stated.kv_tokens):
            return [min(slotted, stated, key=lambda each: self._misfit(each) - _CLOSE * (each == slotted))]
        if math.isfinite(evicting_size):
            evicting = self._with_kv_bisected(replace(slotted, kv_tokens=evicting_size), reach=1.04)
            # Prefixes can be lost in other ways.
            if self._misfit(evicting) < 5 * _CLOSE or self._misfit(evicting) < self._misfit(slotted):
                return [evicting]
        if not seen.kv_tokens:
            return [slotted]
        # A ceiling that is met again and again is seldom chance, so slots may fit less well and still win.
        benefit = 8 * _CLOSE if slotted != stated else _CLOSE
        options = {slotted: self._misfit(slotted) - benefit}
        # Where prompts are alike, a KV limit looks like slots.
        for limits in [stated] * seen.is_kv_steady + [slotted] * (options[slotted] > _CLOSE):
            sized = self._with_kv_bisected(replace(limits, kv_tokens=seen.kv_tokens), reach=1.5)
            options[sized] = self._misfit(sized)
        best = min(options, key=options.__getitem__)
        worst = 1.25 * self._misfit(best) + _CLOSE
        return [best, *(each for each in options if each != best and self._misfit(each) <= worst)]

    def outcome(self, limits: Limits) -> Outcome:
        if limits not in self._outcomes:
            self._outcomes[limits] = replay(self._workload, replace(self._fleet, limits=limits))
        return self._outcomes[limits]

    def _errors(self, limits: Limits) -> tuple[float, float]:
        """Of the mean time to the first token and after it, as shares of their recorded sum."""
        recording, outcome = self._recording, self.outcome(limits)
        before = np.mean(
            outcome.first_token_s - outcome.arrival_s - (recording.first_token_s - recording.add_s)
        )
        after = np.mean(
            outcome.finish_s - outcome.first_token_s - (recording.finish_s - recording.first_token_s)
        )
        whole = np.mean(recording.finish_s - recording.add_s)
        return float(before / whole), float(after / whole)

    def _misfit(self, limits: Limits) -> float:
        return sum(map(abs, self._errors(limits)))

    def _with_kv_bisected(self, limits: Limits, reach: float) -> Limits:
        low, high = limits.kv_tokens / reach, limits.kv_tokens * reach
        tried = [limits]
        while self._misfit(tried[-1]) > _CLOSE and len(tried) <= _BISECTIONS and high > 1.01 * low:
            size = tried[-1].kv_tokens
            low, high = (size, high) if self._errors(tried[-1])[0] > 0 else (low, size)
            tried.append(replace(limits, kv_tokens=round(math.sqrt(low * high))))
        return min(tried, key=self._misfit)
