"""The engines' time, cut at every tick into pieces.

The engines lie end to end on one axis, so that one running sum serves them all.
"""

import numpy as np

from rollscope._model.fleet import StepCost
from rollscope._model.recording import Flags, Floats, Integers, Recording

_SAME_STEP_S = 1e-3  # first tokens this close together came from one step
_LEAST_PACE = 0.92
_STEPS_THAT_SHOW_PACE = 16


class Timeline:
    def __init__(self, recording: Recording, prefill_s: Floats) -> None:
        """`prefill_s` is a guess, for the requests that don't show when their prefill began."""
        self.recording = recording
        earliest_s = recording.add_s.min()
        shift_s = recording.engine * (recording.finish_s.max() - earliest_s + 1) - earliest_s
        add_s, first_s, finish_s = (
            each + shift_s for each in (recording.add_s, recording.first_token_s, recording.finish_s)
        )
        # A request can only have queued if another finished meanwhile.
        finishes_s = np.sort(finish_s)
        never_queued = finishes_s.searchsorted(first_s - _SAME_STEP_S) <= finishes_s.searchsorted(add_s)
        is_stated = np.isfinite(recording.schedule_s)
        guess_s = np.where(never_queued, add_s, np.maximum(add_s, first_s - prefill_s))
        begin_s = np.minimum(np.where(is_stated, recording.schedule_s + shift_s, guess_s), first_s - 1e-6)
        self.was_preempted = np.isfinite(recording.resume_s)
        resume_s = np.clip(np.nan_to_num(recording.resume_s) + shift_s, first_s, finish_s)
        self.is_timed = is_stated | never_queued

        self.ticks_s, places = np.unique([add_s, begin_s, first_s, resume_s, finish_s], return_inverse=True)
        self.add, self.begin, self.first, self.resume, self.finish = places.reshape(5, -1)
        self.lengths_s = np.diff(self.ticks_s)
        self.prefilling = self.during(self.begin, self.first)
        self.decoding = self.during(self.first, self.finish)
        self.contexts = self.during(self.first, self.finish, recording.prompt + recording.output / 2)

        edges = np.diff(self.prefilling > 0.5, prepend=False, append=False).nonzero()[0]
        self.stretch_from, self.stretch_to = edges[::2], edges[1::2]
        self.stretch = self.stretch_from.searchsorted(self.begin, "right") - 1  # of each request
        order = np.argsort(first_s)
        ends_a_step = np.diff(first_s[order], prepend=-1) > _SAME_STEP_S
        self.fewest_steps = np.maximum(np.bincount(self.stretch[order], ends_a_step), 1)

    def during(self, begin: Integers, end: Integers, amounts: Floats | None = None) -> Floats:
        """For each piece, the sum over the spans that cover it."""
        size = len(self.ticks_s)
        changes = np.bincount(begin, amounts, size) - np.bincount(end, amounts, size)
        return np.cumsum(changes, dtype=float)[:-1]

    def step_s(self, cost: StepCost) -> Floats:
        """For each piece, the length of a step that prefills nothing."""
        step_s = cost.step + cost.decoding_request * self.decoding + cost.context_token * self.contexts
        return np.maximum(step_s, 1e-5)

    def spread(self, begin: Integers, end: Integers, amounts: Floats) -> Floats:
        """For each piece, its part of the amounts, each spread evenly over its span."""
        rates = amounts / np.maximum(self.ticks_s[end] - self.ticks_s[begin], 1e-9)
        return self.during(begin, end, rates) * self.lengths_s

    def decoded(self, steps: Floats) -> tuple[Floats, Floats, Flags]:
        """For each piece, the requests in one step and their summed contexts. Then which requests paused."""
        recording, first, finish, clock = self.recording, self.first, self.finish, running_sum(steps)
        tokens = recording.output - 1
        rate = tokens / np.maximum(clock[finish] - clock[first], np.maximum(tokens / 4, 1e-9))
        # One that made tokens more slowly than those beside it was preempted, whether or not a tick says so.
        made, present = running_sum(np.array([self.during(first, finish, rate), self.decoding]) * steps)
        pace = rate * (present[finish] - present[first]) / np.maximum(made[finish] - made[first], 1e-9)
        is_long = tokens >= _STEPS_THAT_SHOW_PACE
        usual, high = np.quantile(pace[is_long], [0.5, 0.84]) if is_long.any() else (1, 1)
        is_slow = is_long & (pace < min(_LEAST_PACE * usual, usual - 3 * (high - usual)))
        paused = self.was_preempted | is_slow
        share = np.where(paused, np.minimum(pace / usual, 1), 1)

        at_zero = self.during(first, finish, share * (recording.prompt + 1 - rate * clock[first]))
        context = at_zero + self.during(first, finish, share * rate) * (clock[:-1] + steps / 2)
        return np.maximum(self.during(first, finish, share), 0), np.maximum(context, 0), paused


def running_sum(amounts: Floats) -> Floats:
    """From amounts by piece to their sums up to each tick."""
    sums = np.zeros((*amounts.shape[:-1], amounts.shape[-1] + 1))
    np.cumsum(amounts, axis=-1, out=sums[..., 1:])
    return sums
