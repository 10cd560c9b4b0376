"""Cut each log at its iteration markers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from rollscope._base.sql import Row

_END_OF_FILE = 1 << 62


@dataclass
class Segment:
    """The bytes of a log that belong to one iteration, and what its markers say of it."""

    file: str
    start: int
    stop: int
    iteration: int
    rollout_s: float | None = None
    train_step_s: float | None = None


def log_segments(markers: Iterable[Row]) -> list[Segment]:
    by_file = groupby(markers, key=lambda marker: marker["file"])
    return [segment for file, own_markers in by_file for segment in _segments(file, own_markers)]


def _segments(file: str, markers: Iterable[Row]) -> Iterator[Segment]:
    start = 0
    begun: int | None = None
    ended: Segment | None = None
    ended_by: Row = {}
    rollout_ends: dict[int, float | None] = {}
    for marker in markers:
        iteration, position = marker["iteration"], marker["position"]
        if marker["kind"] == "begin_marker":
            if begun is not None:  # it never ended, as when the trainer restarted
                yield Segment(file, start, position, begun)
                start = position
                rollout_ends.clear()
            begun = iteration
            continue

        # Under verl two markers end the same iteration: the rollout's, then the step's.
        if ended and begun is None and ended.iteration == iteration and ended_by["kind"] != marker["kind"]:
            ended.stop = position
        else:
            ended = Segment(file, start, position, iteration)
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
        yield Segment(file, start, _END_OF_FILE, begun)
    elif ended:
        yield Segment(file, start, _END_OF_FILE, ended.iteration + 1)
