"""Read numbers, dates and flags from CSV cells. NaN stands for unknown.

Arrow casts whole columns. Only the cells that it refuses are read one at a time.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope._base.words import phrase
from rollscope._formats.reading.contract import Context
from rollscope._formats.reading.values import TICK_LIMIT, Floats, finer_unit

_BLANKS = frozenset({"na", "n/a", "#n/a", "none", "null", "-"})
_TRUE, _FALSE = ("true", "1", "1.0", "yes"), ("false", "0", "0.0", "no")
_NUMERAL = re.compile(r"[+-]?(?P<digits>\d+\.?\d*|\.\d+)(?P<exponent>e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[,.'’\s])\d{3}((?P=mark)\d{3})*(?!(?P=mark))([.,]\d+)?")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[,.]\d{3}")
_ONLY_DECIMAL_MARK = re.compile(r"(?![1-9]\d{0,2}([,.])\d{3}(\1\d{3})*$)[\d,.' ]*\d(?P<mark>[,.])\d+")
_ISO_DATE = r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d{1,6})?$"
_DATE = re.compile(
    r"(?P<first>\d{1,4})(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<third>\d{1,4})"
    r"(?:(?:T|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?P<seconds>:\d\d(?:[.,]\d+)?)?"
    r"\s*(?P<half>[AP]M)?\s*(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?"
)
_CLOCK_ONLY = re.compile(r"\d+(:\d\d){1,2}([.,]\d+)?")
_DIGITS_TO_THE_MILLISECOND = 13
# A spreadsheet's count of days since 1900, from 2009 to 2064. As seconds, these are all on 1 January 1970.
_FIRST_SERIAL_DAY, _LAST_SERIAL_DAY = 40_000, 60_000


class _BadCellError(Exception):
    def __init__(self, key: str, **fields: object) -> None:
        """`key` is one of `reading.csv` in the locale files."""
        self.key, self.fields = key, fields


class Cells:
    """Reads the columns of one file, and lists the cells that it can't read."""

    def __init__(self, context: Context, file: str, sample: pa.Table) -> None:
        """`sample` has numeric columns, which show the file's decimal mark."""
        self._context, self._file = context, file
        cells = (cell for column in sample.columns for cell in column.drop_null().to_pylist())
        self._decimal_marks = {shown["mark"] for shown in map(_ONLY_DECIMAL_MARK.fullmatch, cells) if shown}
        context.lines_stand_alone &= "," not in self._decimal_marks

    def numbers(self, rows: pa.Table, name: str, limit: float, *, whole: bool = False) -> Floats:
        def read(row: int, cell: str) -> None:
            number = float(self._numeral(cell, "not_a_number")[0])
            if not 0 <= number < limit or (whole and not number.is_integer()):
                raise _BadCellError("not_a_number")
            numbers[row] = number

        numbers = within(self._plain_numbers(rows[name], may_have_exponents=True), limit)
        if whole:
            numbers[numbers != np.floor(numbers)] = np.nan
        self._read_singly(rows, name, numbers, read)
        return numbers

    def times(self, rows: pa.Table, name: str) -> tuple[Floats, Floats]:
        """Epoch seconds; and the dates that have no zone, read as if in UTC."""

        def read(row: int, cell: str) -> None:
            seconds, has_zone = self._time(cell)
            (epoch if has_zone else wall)[row] = seconds

        epoch = within(self._plain_numbers(rows[name], may_have_exponents=False), TICK_LIMIT)
        epoch[(epoch >= _FIRST_SERIAL_DAY) & (epoch < _LAST_SERIAL_DAY)] = np.nan
        wall = np.full(len(rows), np.nan)
        if np.isnan(epoch).sum() > rows[name].null_count:
            with suppress(pa.ArrowInvalid):
                dates = _matching(rows[name], _ISO_DATE).cast(pa.timestamp("us"))
                wall = within(dates.cast(pa.int64()).to_numpy() / 1e6, TICK_LIMIT)
            self._read_singly(rows, name, np.fmax(epoch, wall), read)
        return epoch, wall

    def flags(self, rows: pa.Table, name: str) -> pa.ChunkedArray:
        places = pc.index_in(pc.ascii_lower(rows[name]), pa.array(_TRUE + _FALSE))
        if unknown := places.null_count - rows[name].null_count:
            self.note(name, "not_a_flag", rows[name].filter(places.is_null()).drop_null()[0].as_py(), unknown)
        return pc.less(places, len(_TRUE))

    def note(self, name: str, key: str, example: str, count: int = 1, kind: str = "bad_value") -> None:
        self._context.problems.add(kind, self._file, phrase(f"reading.csv.{key}", name=name), example, count)

    def _plain_numbers(self, cells: pa.ChunkedArray, *, may_have_exponents: bool) -> Floats:
        characters = b"".join(chunk.buffers()[2] or b"" for chunk in cells.chunks)
        if self._decimal_marks == {","}:
            cells = pc.replace_substring(_matching(cells, r"^\d+(,\d*)?$"), ",", ".")
        elif may_have_exponents or not (b"e" in characters or b"E" in characters):
            with suppress(pa.ArrowInvalid):
                cells[:100].cast(pa.float64())  # a cast that fails on every cell is slow
                return np.asarray(cells.cast(pa.float64()))
        return np.asarray(_matching(cells, r"^\d+(\.\d*)?$").cast(pa.float64()))

    def _read_singly(
        self, rows: pa.Table, name: str, found: Floats, read: Callable[[int, str], None]
    ) -> None:
        if np.isnan(found).sum() == rows[name].null_count:
            return
        unread = np.flatnonzero(np.isnan(found) & rows[name].is_valid().to_numpy())
        for row, cell in zip(unread.tolist(), rows[name].take(unread).to_pylist(), strict=True):
            if cell.lower() not in _BLANKS:
                self._context.lines_stand_alone = False  # other rows may show its decimal mark
                try:
                    read(row, cell)
                except _BadCellError as error:
                    message = phrase(f"reading.csv.{error.key}", name=name, **error.fields)
                    self._context.problems.add("bad_value", self._file, message, cell)

    def _numeral(self, cell: str, otherwise: str) -> re.Match[str]:
        if _EITHER_MARK.fullmatch(cell):
            if len(self._decimal_marks) != 1:
                raise _BadCellError("either_mark")
            if cell[-4] not in self._decimal_marks:
                cell = cell.replace(cell[-4], "")
        elif grouped := _GROUPED.fullmatch(cell):
            cell = cell.replace(grouped["mark"], "")
        if numeral := _NUMERAL.fullmatch(cell.replace(",", ".")):
            return numeral
        raise _BadCellError(otherwise)

    def _time(self, cell: str) -> tuple[float, bool]:
        """Seconds since the epoch, and whether the cell fixes their zone."""
        date = _DATE.fullmatch(cell.upper())
        if _CLOCK_ONLY.fullmatch(cell) or (date and not date["seconds"]):
            raise _BadCellError("rounded")
        if date:
            seconds = _date(date).timestamp()
        else:
            numeral = self._numeral(cell, "not_a_time")
            seconds = float(numeral[0])
            is_short = numeral["exponent"] and len(numeral["digits"]) <= _DIGITS_TO_THE_MILLISECOND
            if (is_short and 0 < seconds < TICK_LIMIT) or _FIRST_SERIAL_DAY <= seconds < _LAST_SERIAL_DAY:
                raise _BadCellError("rounded")
        if unit := finer_unit(seconds):
            raise _BadCellError("finer_unit", unit=unit)
        if not 0 <= seconds < TICK_LIMIT:
            raise _BadCellError("not_a_time")
        return seconds, not date or date["zone"] is not None


def _date(parts: re.Match[str]) -> datetime:
    first, second, third = parts.group("first", "second", "third")
    if len(first) == 4:
        readings = [(first, second, third)]
    elif len(third) == 4:
        readings = [(third, second, first)] + ([] if parts["mark"] == "." else [(third, first, second)])
    else:
        raise _BadCellError("day_or_month")
    hour = int(parts["hour"]) % 12 + 12 * (parts["half"] == "PM") if parts["half"] else int(parts["hour"])
    clock = f"{hour:02}:{parts['minute']}{parts['seconds']}{(parts['zone'] or 'Z').replace('UTC', 'Z')}"
    dates = set()
    for year, month, day in readings:
        with suppress(ValueError):
            dates.add(datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock}"))
    if len(dates) != 1:
        raise _BadCellError("day_or_month" if dates else "not_a_time")
    return dates.pop()


def within(numbers: Floats, limit: float) -> Floats:
    return np.where((numbers >= 0) & (numbers < limit), numbers, np.nan)


def _matching(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)
