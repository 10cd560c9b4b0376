"""The engines' time, cut at every tick, and the work that each piece held.

The engines lie end to end on one axis, so that one running sum serves them all.
"""

from dataclasses import dataclass

import numpy as np

from rollscope._model.fleet import StepCost
from rollscope._model.recording import Flags, Floats, Integers, Recording

_SAME_STEP_S = 1e-3  # first tokens this close together came from one step
_PREFILL_ROW_WEIGHT = 0.3
_STEPS_OF_A_FULL_ROW = 16  # a shorter reply's ticks are noisier, and count for less


@dataclass(frozen=True)
class Rows:
    """Spans of an engine's time: each request's decode, then each unbroken stretch of prefills.

    `work` has a column for each field of StepCost, and then some that only keep those from being biased.
    """

    work: Floats
    took_s: Floats
    weight: Floats
    engine: Integers
    is_decode: Flags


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
        self._stretch_from, self._stretch_to = edges[::2], edges[1::2]
        self.stretch = self._stretch_from.searchsorted(self.begin, "right") - 1  # of each request
        order = np.argsort(first_s)
        ends_a_step = np.diff(first_s[order], prepend=-1) > _SAME_STEP_S
        self._fewest_steps = np.maximum(np.bincount(self.stretch[order], ends_a_step), 1)

    def during(self, begin: Integers, end: Integers, amounts: Floats | None = None) -> Floats:
        """For each piece, the sum over the spans that cover it."""
        size = len(self.ticks_s)
        changes = np.bincount(begin, amounts, size) - np.bincount(end, amounts, size)
        return np.cumsum(changes, dtype=float)[:-1]

    def step_s(self, cost: StepCost) -> Floats:
        """For each piece, the length of a step that prefills nothing."""
        step_s = cost.step + cost.decoding_request * self.decoding + cost.context_token * self.contexts
        return np.maximum(step_s, 1e-5)

    def rows(self, cost: StepCost, hits: Integers, budget: float, stalls: bool) -> Rows:
        """`cost` is an earlier fit, by which each request's tokens are spread over its decode."""
        recording, begin, first = self.recording, self.begin, self.first
        tokens = (recording.prompt - hits).astype(float)
        share_s = 1 / (self.ticks_s[first] - self.ticks_s[begin])
        prefill, attended = (
            _running_sum(self.during(begin, first, stalls * amount * share_s) * self.lengths_s)
            for amount in (tokens, tokens * (hits + tokens / 2))
        )
        step_s = self.step_s(cost)
        steps = self.lengths_s / step_s * (self.decoding > 0.5)
        if stalls:
            lower, upper = self._stretch_from, self._stretch_to
            room = np.maximum(budget - self.decoding[lower], 1)
            own_steps = np.maximum(self._fewest_steps, np.ceil((prefill[upper] - prefill[lower]) / room))
            rates = self.during(lower, upper, own_steps / (self.ticks_s[upper] - self.ticks_s[lower]))
            steps = np.where(self.prefilling > 0.5, rates * self.lengths_s, steps)
        batch, context = self._decoded(steps)
        if not stalls:
            batch += self.prefilling
        recomputed = np.bincount(self.resume, self.was_preempted * recording.prompt, len(self.ticks_s))[:-1]
        totals = np.column_stack(
            [
                _running_sum(steps),
                _running_sum(batch * steps),
                _running_sum(context * steps),
                prefill,
                attended,
            ]
        )

        decodes = (~self.was_preempted & (self.finish > first) & (recording.output > 1)).nonzero()[0]
        decode = np.zeros((len(decodes), 9))
        decode[:, :5] = totals[self.finish[decodes]] - totals[first[decodes]]
        decode[:, 0] = recording.output[decodes] - 1
        decode[:, 6] = np.diff(_running_sum(recomputed)[[first[decodes], self.finish[decodes]]], axis=0)[0]
        if stalls:
            is_whole = np.bincount(self.stretch, ~self.is_timed) == 0
            owners = np.unique(self.stretch, return_index=True)[1][is_whole]
            lower, upper = self._stretch_from[is_whole], self._stretch_to[is_whole]
            prefills = np.zeros((len(owners), 9))
            prefills[:, :5] = totals[upper] - totals[lower]
        else:
            owners = self.is_timed.nonzero()[0]
            lower, upper = begin[owners], first[owners]
            prefills = np.zeros((len(owners), 9))
            prefills[:, 0], prefills[:, 1], prefills[:, 5] = 1, batch[lower], tokens[owners]
        # A schedule tick may come a moment, or a whole step, before the prefill does.
        prefills[:, 7], prefills[:, 8] = 1, step_s[lower] * (self.decoding[lower] > 0.5)

        lower, upper = np.append(first[decodes], lower), np.append(self.finish[decodes], upper)
        return Rows(
            np.vstack([decode, prefills]),
            self.ticks_s[upper] - self.ticks_s[lower],
            np.append(
                np.minimum(decode[:, 0] / _STEPS_OF_A_FULL_ROW, 1), np.full(len(owners), _PREFILL_ROW_WEIGHT)
            ),
            recording.engine[np.append(decodes, owners)],
            np.arange(len(lower)) < len(decodes),
        )

    def _decoded(self, steps: Floats) -> tuple[Floats, Floats]:
        """For each piece, the tokens decoded in one step, and the sum of their contexts."""
        recording, clock = self.recording, _running_sum(steps)
        tokens = recording.output - 1
        # A preempted request made its last tokens after it resumed, and the others before its pause.
        later = np.minimum(clock[self.finish] - clock[self.resume], tokens) * self.was_preempted
        pause = np.clip(clock.searchsorted(clock[self.first] + tokens - later), self.first, self.resume)
        paused = self.was_preempted.nonzero()[0]
        begin = np.append(self.first, self.resume[paused])
        end = np.append(np.where(self.was_preempted, pause, self.finish), self.finish[paused])
        context = np.append(recording.prompt + 1, (recording.prompt + recording.output - later)[paused])
        tokens = np.append(tokens - later, later[paused])

        rate = tokens / np.maximum(clock[end] - clock[begin], np.maximum(tokens / 4, 1e-9))
        middles = clock[:-1] + steps / 2
        at_zero, growth = (
            self.during(begin, end, rate * each) for each in (context - rate * clock[begin], rate)
        )
        return np.maximum(self.during(begin, end, rate), 0), np.maximum(at_zero + growth * middles, 0)


def _running_sum(amounts: Floats) -> Floats:
    """Up to each tick."""
    return np.append(0.0, np.cumsum(amounts))
