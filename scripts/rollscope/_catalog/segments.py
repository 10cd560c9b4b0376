"""Cut each log at its iteration markers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from rollscope._base.sql import Row


@dataclass
class Segment:
    """The bytes of a log that belong to one iteration, up to the next segment, and what its markers say."""

    source: str
    file: str
    start: int
    iteration: int
    rollout_s: float | None = None
    train_step_s: float | None = None


def log_segments(markers: Iterable[Row]) -> list[Segment]:
    in_order = sorted(markers, key=itemgetter("source", "file", "position"))
    by_file = groupby(in_order, key=itemgetter("source", "file"))
    return [segment for (source, file), own in by_file for segment in _segments(source, file, own)]


def _segments(source: str, file: str, markers: Iterable[Row]) -> Iterator[Segment]:
    start = 0
    begun: int | None = None
    ended: Segment | None = None
    ended_by: Row = {}
    rollout_ends: dict[int, float | None] = {}
    for marker in markers:
        iteration, position = marker["iteration"], marker["position"]
        if marker["kind"] == "begin_marker":
            if begun is not None:  # it never ended, as when the trainer restarted
                yield Segment(source, file, start, begun)
                start = position
                rollout_ends.clear()
            begun = iteration
            continue

        # Under verl two markers end the same iteration: the rollout's, then the step's.
        if (
            not ended
            or begun is not None
            or ended.iteration != iteration
            or ended_by["kind"] == marker["kind"]
        ):
            ended = Segment(source, file, start, iteration)
            yield ended
        ended.rollout_s = ended.rollout_s or marker["rollout_s"]
        ended.train_step_s = marker["train_step_s"] or ended.train_step_s
        if marker["kind"] == "end_marker":
            previous_end, this_end = rollout_ends.get(iteration - 1), marker["logged_tick"]
            if not ended.train_step_s and previous_end and this_end and this_end > previous_end:
                ended.train_step_s = round(this_end - previous_end, 3)
            rollout_ends = {iteration: this_end}
        start, begun, ended_by = position, None, marker

    if begun is not None:
        yield Segment(source, file, start, begun)
    elif ended:
        yield Segment(source, file, start, ended.iteration + 1)
