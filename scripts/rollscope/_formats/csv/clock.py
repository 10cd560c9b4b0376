"""Turn the three time columns of request_statistics.csv into ticks."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollscope._formats.csv.cells import Cells, within
from rollscope._formats.reading import zones
from rollscope._formats.reading.contract import Context
from rollscope._formats.reading.values import TICK_LIMIT, Floats

TIMES = ("start_time", "end_time", "start_timestamp")

_TOLERANCE_S = 0.002  # times to the millisecond are good enough


class Clock:
    """Keeps what earlier rows of a file showed about its zone and its precision."""

    def __init__(self, cells: Cells, context: Context) -> None:
        self._cells, self._context = cells, context
        self._offset_s = np.nan
        self._precise: set[str] = set()
        self._rounded: set[str] = set()

    def ticks(self, rows: pa.Table, durations_s: Floats) -> tuple[dict[str, Floats], pa.Array]:
        """The records' ticks, and their column `assumed_zone`."""
        ticks, walls = {}, {}
        for name in TIMES:
            ticks[name], walls[name] = self._cells.times(rows, name)
        is_assumed = np.zeros(len(rows), dtype=bool)
        is_dated = ~np.isnan(np.fmax.reduce(list(walls.values())))
        if is_dated.any():
            offsets = self._shown_offsets(walls["start_time"], ticks["start_timestamp"], is_dated)
            is_assumed = is_dated & np.isnan(offsets)
            for name, wall in walls.items():
                from_dates, needs_zone = wall - offsets, is_assumed & ~np.isnan(wall)
                from_dates[needs_zone] = self._in_assumed_zone(name, wall[needs_zone])
                ticks[name] = np.fmax(ticks[name], within(from_dates, TICK_LIMIT))
        self._drop_rounded(rows, ticks, durations_s)
        start, stamp = ticks.pop("start_time"), ticks["start_timestamp"]
        # A date has microseconds at best, so the epoch column is the better record of the same moment.
        prefers_stamp = np.isnan(start) | (~np.isnan(walls["start_time"]) & (stamp > 0))
        ticks["route_tick"] = np.where(prefers_stamp, stamp, start)
        origins = pa.array([None, "utc" if self._context.timezone is None else "setting"])
        return ticks, origins.take(is_assumed.view(np.int8))

    def _shown_offsets(self, wall: Floats, epoch: Floats, is_dated: NDArray[np.bool_]) -> Floats:
        """The zone of each row's dates: as its own two starts show it, else as the last such row did."""
        offsets = zones.nearest_offsets(wall - epoch)
        is_shown = (np.abs(offsets) <= zones.MAX_OFFSET_S) & (np.abs(wall - epoch - offsets) <= 1)
        self._context.lines_stand_alone &= bool(is_shown[is_dated].all())
        if is_shown.any():
            self._offset_s = offsets[is_shown][-1]
        return np.where(is_shown, offsets, self._offset_s)

    def _in_assumed_zone(self, name: str, wall: Floats) -> Floats:
        before, after = (zones.assumed_offsets(wall, self._context.timezone, fold) for fold in (0, 1))
        if len(in_doubt := wall[before != after]):
            self._cells.note(name, "clock_change", str(np.datetime64(int(in_doubt[0]), "s")), len(in_doubt))
        return np.where(before == after, wall - before, np.nan)

    def _drop_rounded(self, rows: pa.Table, ticks: dict[str, Floats], durations_s: Floats) -> None:
        """Spreadsheets round times, often to the second. Durations keep their fractions, and so show it."""
        spans_s = ticks["end_time"] - np.fmax(ticks["start_time"], ticks["start_timestamp"])
        errors_s = np.abs(spans_s - durations_s)
        for name, seconds in ticks.items():
            known = np.flatnonzero(seconds > 0)
            precise_count = _count_between_multiples(seconds, 0.01)
            # Among other neighbours, many round times might be taken for rounded ones.
            self._context.lines_stand_alone &= 2 * precise_count >= len(known)
            if precise_count:
                self._precise.add(name)
            if name in self._precise or not len(known):
                continue
            is_unchecked = np.isnan(errors_s).all() and not _count_between_multiples(seconds, 1)
            if np.any(errors_s > _TOLERANCE_S) or (is_unchecked and _count_between_multiples(durations_s, 1)):
                self._rounded.add(name)
            example = rows[name][known[0]].as_py()
            if name in self._rounded:
                self._cells.note(name, "rounded", example, len(known))
                seconds[known] = np.nan
            elif is_unchecked:
                self._cells.note(name, "coarse", example, len(known), kind="coarse_times")


def _count_between_multiples(seconds: Floats, step_s: float) -> int:
    return int(np.count_nonzero(np.abs(seconds - np.round(seconds / step_s) * step_s) > 1e-6))
