"""Turn a log's local dates into ticks. A router line has both, so it gives the zone's offset."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial

import numpy as np
import pyarrow as pa

from rollscope._base.problems import ProblemLog
from rollscope._formats.log import blocks, trajectories
from rollscope._formats.log.layout import Layout
from rollscope._formats.log.rows import Faults, Rows
from rollscope._formats.log.text import Numbers, Positions
from rollscope._formats.reading import zones
from rollscope._formats.reading.contract import Piece
from rollscope._formats.reading.faults import READ_ERRORS

_US = 1e6

_ROUTER_TICKS = {"route": "route_tick", "route_end": "end_time"}
_ROUTER_LINE = np.dtype([("at", np.int64), ("tick", np.float64), ("offset_s", np.float64)])
_NO_ROUTER_LINES = np.empty(0, _ROUTER_LINE)

RouterLines = np.ndarray[tuple[int, ...], np.dtype[np.void]]


class Clock:
    """Follows one piece, whose blocks it must be given in order."""

    def __init__(self, piece: Piece, timezone: str | None) -> None:
        self._timezone = timezone
        self._last_router_line: RouterLines = _NO_ROUTER_LINES
        self._last_date: float | None = None
        # Not cached_property: in Python 3.11 its lock would make other pieces wait for these reads.
        self._date_before_piece = cache(partial(_date_before, piece))
        self._router_line_before_piece = cache(lambda: _search(blocks.backwards(piece))[-1:])
        self._first_router_line_in_piece = cache(lambda: _search(blocks.forwards(piece, ProblemLog()))[:1])

    def stamp(self, layout: Layout, found: list[Rows]) -> None:
        """Add the rows' ticks and, where their zone had to be assumed, say so."""
        if found:
            logged = self._logged_dates(layout, np.concatenate([rows.at for rows in found]))
            router_lines = _router_lines(layout, found)
            for rows in found:
                self._stamp(rows, logged[: len(rows.at)], self._nearest(router_lines, rows.at))
                logged = logged[len(rows.at) :]
            if len(router_lines):
                self._last_router_line = router_lines[-1:].copy()
        if len(layout.headers):
            self._last_date = layout.final_date()

    def _stamp(self, rows: Rows, logged: Numbers, router_lines: RouterLines | None) -> None:
        for column, dates in {**rows.dates, "logged_tick": logged}.items():
            if router_lines is None:
                offsets_s = zones.assumed_offsets(dates / _US, self._timezone)
            else:
                offsets_s = router_lines["offset_s"]
            rows.numbers[column] = (dates - offsets_s * _US) / _US
        if router_lines is None:
            zone = "utc" if self._timezone is None else "setting"
            dated = ~np.isnan([logged, *rows.dates.values()]).all(axis=0)
            rows.names["assumed_zone"] = pa.array([None, zone], pa.string()).take(dated.astype(np.int8))
        if rows.dates:
            _undo_change_of_zone(rows, router_lines)

    def _logged_dates(self, layout: Layout, at: Positions) -> Numbers:
        dates = layout.last_dates(at)
        undated = at < (layout.headers[0] if len(layout.headers) else layout.text.size)
        if undated.any():
            dates[undated] = self._date_before_piece() if self._last_date is None else self._last_date
        return dates

    def _nearest(self, router_lines: RouterLines, at: Positions) -> RouterLines | None:
        """The router line that gives each message its offset."""
        earlier = router_lines["at"].searchsorted(at, side="right")
        if earlier.all():
            return router_lines.take(earlier - 1)
        first = self._last_router_line if len(self._last_router_line) else self._router_line_before_piece()
        if not len(first):
            first = router_lines[:1] if len(router_lines) else self._first_router_line_in_piece()
        return np.concatenate([first, router_lines]).take(earlier) if len(first) else None


def _date_before(piece: Piece) -> float:
    for layout in map(Layout, blocks.backwards(piece)):
        if len(layout.headers):
            return layout.final_date()
    return np.nan


def _search(candidates: Iterable[blocks.Block]) -> RouterLines:
    """The router lines of the first block that has any."""
    with suppress(*READ_ERRORS):  # the reading proper meets the error, and reports it
        for block in candidates:
            if trajectories.may_have_router_lines(block.text):
                layout = Layout(block)
                found = _router_lines(layout, list(trajectories.parse(Faults(layout, "", ProblemLog()))))
                if len(found):
                    return found
    return _NO_ROUTER_LINES


def _router_lines(layout: Layout, found: list[Rows]) -> RouterLines:
    parts: list[RouterLines] = [_NO_ROUTER_LINES]
    for rows in found:
        if rows.kind in _ROUTER_TICKS:
            lines = np.empty(len(rows.at), _ROUTER_LINE)
            lines["at"], lines["tick"] = rows.at, rows.numbers[_ROUTER_TICKS[rows.kind]]
            lines["offset_s"] = zones.nearest_offsets(layout.last_dates(rows.at) / _US - lines["tick"])
            shows_zone = (np.abs(lines["offset_s"]) <= zones.MAX_OFFSET_S) & layout.has_own_date(rows.at)
            parts.append(lines.compress(shows_zone))
    joined = np.concatenate(parts)
    return joined.take(joined["at"].argsort(kind="stable"))


def _undo_change_of_zone(rows: Rows, router_lines: RouterLines | None) -> None:
    """Where the clocks changed during a call, its dates and its duration differ by the change.

    The offset is right for whichever end is nearer to the router line that gave it.
    """
    starts, ends = (rows.numbers[column] for column in rows.dates)
    excess_s = ends - starts - rows.numbers[f"{rows.kind}_s"]
    change_s = zones.nearest_offsets(excess_s)
    for row in np.flatnonzero(
        (change_s != 0) & (np.abs(change_s) <= 3600) & (np.abs(excess_s - change_s) < 1)
    ):
        known = starts[row] if router_lines is None else router_lines["tick"][row]
        if abs(starts[row] - known) <= abs(ends[row] - known):
            ends[row] = round(float(ends[row] - change_s[row]), 6)
        else:
            starts[row] = round(float(starts[row] + change_s[row]), 6)
