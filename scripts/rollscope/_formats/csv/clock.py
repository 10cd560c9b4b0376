"""Turn the three time columns of request_statistics.csv into ticks."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from rollscope._base import time_zone
from rollscope._formats.csv.cells import ROUNDED, Cells, Floats
from rollscope._formats.reading.contract import Context
from rollscope._formats.reading.values import TICK_LIMIT

COLUMNS = ("start_time", "end_time", "start_timestamp")

_ZONE_STEP_S = 900  # zones differ, and change, by multiples of a quarter of an hour
_MAX_ZONE_OFFSET_S = 14 * 3600
_TOLERANCE_S = 0.002  # times to the millisecond are good enough
_COARSE = (
    "has only whole seconds, as when a spreadsheet saves the file, so times may be off by up to a second. "
    "Use the file as the script wrote it, or the log."
)
_CLOCK_CHANGE = "falls in the hour when clocks change, so it is left unknown. Set log_timezone to an offset."


class Clock:
    """Keeps what earlier rows of a file showed about its zone and its precision."""

    def __init__(self, cells: Cells, context: Context, file: str) -> None:
        self._cells, self._context, self._file = cells, context, file
        self._offset_s = np.nan
        self._precise: set[str] = set()
        self._rounded: set[str] = set()

    def ticks(self, rows: pa.Table, durations_s: Floats) -> dict[str, Floats | pa.Array]:
        start, end, stamp = (self._cells.times(name, rows[name]) for name in COLUMNS)
        offsets = self._shown_offsets(start.wall, stamp.epoch)
        ticks = {}
        is_assumed = np.zeros(rows.num_rows, dtype=bool)
        for name, times in zip(COLUMNS, (start, end, stamp), strict=True):
            needs_zone = np.isnan(offsets) & ~np.isnan(times.wall)
            from_dates = times.wall - offsets
            from_dates[needs_zone] = self._in_assumed_zone(name, times.wall[needs_zone])
            from_dates[(from_dates < 0) | (from_dates >= TICK_LIMIT)] = np.nan
            is_assumed |= needs_zone
            ticks[name] = np.fmax(times.epoch, from_dates)
        self._drop_rounded(rows, ticks, durations_s)
        # A date has microseconds at best, so the epoch column is the better record of the same moment.
        prefers_stamp = np.isnan(ticks["start_time"]) | (
            ~np.isnan(start.wall) & (ticks["start_timestamp"] > 0)
        )
        zone_source = "utc" if self._context.timezone is None else "setting"
        return {
            "route_tick": np.where(prefers_stamp, ticks["start_timestamp"], ticks["start_time"]),
            "end_time": ticks["end_time"],
            "start_timestamp": ticks["start_timestamp"],
            "assumed_zone": pa.array([zone_source]).take(
                pa.array(np.zeros(len(offsets), int), mask=~is_assumed)
            ),
        }

    def _shown_offsets(self, wall: Floats, epoch: Floats) -> Floats:
        """The zone of each row's dates: as its own two starts show it, else as the last such row did."""
        offsets = np.round((wall - epoch) / _ZONE_STEP_S) * _ZONE_STEP_S
        is_shown = (np.abs(offsets) <= _MAX_ZONE_OFFSET_S) & (np.abs(wall - epoch - offsets) <= 1)
        if is_shown.any():
            self._offset_s = offsets[is_shown][-1]
        return np.where(is_shown, offsets, self._offset_s)

    def _in_assumed_zone(self, name: str, wall: Floats) -> Floats:
        zone = time_zone.zone(self._context.timezone)
        quarters, quarter_of_row = np.unique(wall // _ZONE_STEP_S * _ZONE_STEP_S, return_inverse=True)
        offsets = np.full(len(quarters), np.nan)
        for place, quarter in enumerate(quarters):
            date = datetime.fromtimestamp(quarter, UTC).replace(tzinfo=zone)
            if date.utcoffset() == date.replace(fold=1).utcoffset():
                offsets[place] = quarter - date.timestamp()
            else:
                count = int(np.sum(quarter_of_row == place))
                self._cells.lose(name, _CLOCK_CHANGE, f"{date:%Y-%m-%d %H:%M}", count)
        ticks: Floats = wall - offsets[quarter_of_row]
        return ticks

    def _drop_rounded(self, rows: pa.Table, ticks: dict[str, Floats], durations_s: Floats) -> None:
        """Spreadsheets round times, often to the second. Durations keep their fractions, and so show it."""
        spans_s = ticks["end_time"] - np.fmax(ticks["start_time"], ticks["start_timestamp"])
        errors_s = np.abs(spans_s - durations_s)
        can_compare = not np.isnan(errors_s).all()
        for name, seconds in ticks.items():
            if not _are_multiples(seconds, 0.01):
                self._precise.add(name)
            known = np.flatnonzero(seconds > 0)
            if name in self._precise or not len(known):
                continue
            is_unchecked = not can_compare and _are_multiples(seconds, 1)
            if np.any(errors_s > _TOLERANCE_S) or (is_unchecked and not _are_multiples(durations_s, 1)):
                self._rounded.add(name)
            example = rows[name][known[0]].as_py()
            if name in self._rounded:
                self._cells.lose(name, ROUNDED, example, len(known))
                seconds[known] = np.nan
            elif is_unchecked:
                self._context.problems.add(
                    "coarse_times", self._file, f"{name} {_COARSE}", example, len(known)
                )


def _are_multiples(seconds: Floats, step_s: float) -> bool:
    return not np.any(np.abs(seconds - np.round(seconds / step_s) * step_s) > 1e-6)
