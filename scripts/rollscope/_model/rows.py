"""What the costs are fitted to: spans of an engine's time, each with the work that the engine did in it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rollscope._model.fleet import StepCost
from rollscope._model.recording import Flags, Floats, Integers
from rollscope._model.timeline import Timeline, running_sum

_SHORT_S = 1
_PREFILL_WEIGHT = 0.3
_STEPS_OF_A_FULL_ROW = 16  # a shorter reply's ticks are noisier, and count for less


class Column(IntEnum):
    """First the fields of StepCost. The others are not replayed, and only keep those from being biased."""

    STEPS, DECODED, CONTEXT, PREFILLED, ATTENDED, UNBATCHED = range(6)
    RESUMED = 6  # prompts of preempted requests, of which an unknown part is prefilled again
    # A schedule tick may come a moment, or a whole step, before its prefill begins.
    MOMENT, STEP_AHEAD = 7, 8


@dataclass(frozen=True)
class Account:
    """What the ticks don't say, and the rows depend on."""

    cost: StepCost  # an earlier fit, by which each request's tokens are spread over its decode
    hits: Integers
    budget: float
    stalls: bool
    recomputed: float | None = None  # tokens prefilled again after preemptions that no tick shows


@dataclass(frozen=True)
class Rows:
    """Each request's decode, then each unbroken stretch of prefills."""

    work: Floats  # by column, then by row
    took_s: Floats
    weight: Floats
    engine: Integers
    is_decode: Flags
    hidden_preemptions: int


def rows_of(timeline: Timeline, account: Account) -> Rows:
    recording, first, finish = timeline.recording, timeline.first, timeline.finish
    work, paused = _work(timeline, account)
    totals = running_sum(work)
    of_decodes = totals[:, finish] - totals[:, first]

    hidden = paused & ~timeline.was_preempted
    if account.stalls and hidden.any():
        tokens = hidden * (recording.prompt + recording.output / 4)
        tokens *= (account.recomputed or tokens.sum()) / tokens.sum()
        again = running_sum(timeline.spread(first, finish, tokens))
        of_decodes[Column.PREFILLED] += again[finish] - again[first]
    # The count of a request's steps is known. The earlier fit only says which batches they had.
    of_decodes[: Column.PREFILLED] *= (recording.output - 1) / np.maximum(of_decodes[Column.STEPS], 1e-9)
    decodes = (~paused & (of_decodes[Column.STEPS] > 0.5)).nonzero()[0]

    if account.stalls:
        is_whole = np.bincount(timeline.stretch, ~timeline.is_timed) == 0
        owners = np.unique(timeline.stretch, return_index=True)[1][is_whole]
        lower, upper = timeline.stretch_from[is_whole], timeline.stretch_to[is_whole]
        prefills = totals[:, upper] - totals[:, lower]
    else:
        owners = timeline.is_timed.nonzero()[0]
        lower, upper = timeline.begin[owners], first[owners]
        prefills = np.zeros((len(Column), len(owners)))
        prefills[Column.STEPS], prefills[Column.DECODED] = 1, (timeline.decoding + timeline.prefilling)[lower]
        prefills[Column.UNBATCHED] = (recording.prompt - account.hits)[owners]
    step_s = timeline.step_s(account.cost)[lower]
    # A long stretch could be explained away by them.
    is_short = timeline.ticks_s[upper] - timeline.ticks_s[lower] < _SHORT_S
    prefills[Column.MOMENT] = is_short
    prefills[Column.STEP_AHEAD] = is_short * step_s * (timeline.decoding[lower] > 0.5)

    lower, upper = np.append(first[decodes], lower), np.append(finish[decodes], upper)
    weight = np.minimum((recording.output[decodes] - 1) / _STEPS_OF_A_FULL_ROW, 1)
    return Rows(
        np.hstack([of_decodes[:, decodes], prefills]),
        timeline.ticks_s[upper] - timeline.ticks_s[lower],
        np.append(weight, np.full(len(owners), _PREFILL_WEIGHT)),
        recording.engine[np.append(decodes, owners)],
        np.arange(len(lower)) < len(decodes),
        int(hidden.sum()),
    )


def _work(timeline: Timeline, account: Account) -> tuple[Floats, Flags]:
    """By column, what each piece of the timeline held. Then which requests paused."""
    recording, hits = timeline.recording, account.hits
    work = np.zeros((len(Column), len(timeline.lengths_s)))
    steps = timeline.lengths_s / timeline.step_s(account.cost) * (timeline.decoding > 0.5)
    if account.stalls:
        tokens = (recording.prompt - hits).astype(float)
        work[Column.PREFILLED] = timeline.spread(timeline.begin, timeline.first, tokens)
        work[Column.ATTENDED] = timeline.spread(timeline.begin, timeline.first, tokens * (hits + tokens / 2))
        # A stretch of prefills has a step for each first token, or more if its tokens exceed the budget.
        room = np.maximum(account.budget - timeline.decoding[timeline.stretch_from], 1)
        own_steps = np.maximum(timeline.fewest_steps, np.ceil(np.bincount(timeline.stretch, tokens) / room))
        in_stretches = timeline.spread(timeline.stretch_from, timeline.stretch_to, own_steps)
        steps = np.where(timeline.prefilling > 0.5, in_stretches, steps)
    batch, context, paused = timeline.decoded(steps)
    work[Column.STEPS], work[Column.CONTEXT] = steps, context * steps
    work[Column.DECODED] = (batch + timeline.prefilling * (not account.stalls)) * steps
    resumed = np.bincount(timeline.resume, timeline.was_preempted * recording.prompt, len(timeline.ticks_s))
    work[Column.RESUMED] = resumed[:-1]
    return work, paused
