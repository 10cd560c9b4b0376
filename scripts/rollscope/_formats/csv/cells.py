"""Read numbers and dates from CSV cells. NaN stands for unknown.

A column as the script wrote it is one cast. Only cells that the cast refuses are read one at a time.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollscope._base.problems import ProblemLog
from rollscope._formats.reading.values import TICK_LIMIT

Floats = NDArray[np.float64]

ROUNDED = (
    "has lost its precision, as happens when a spreadsheet saves the file, so it is left unknown. "
    "Use the file as the script wrote it, or the log."
)
_NOT_A_NUMBER = "is not a number in its range, so it is left unknown. Correct the cell."
_NOT_A_TIME = "is neither epoch seconds nor a date with a time, so it is left unknown. Correct the cell."
_DAY_OR_MONTH = (
    "may have the day or the month first, so it is left unknown. Write it as 2025-12-10 11:58:24.436."
)
_COMMA = (
    "may have a decimal comma or a thousands separator, so it is left unknown. Save it without separators."
)

_BLANKS = frozenset({"na", "n/a", "#n/a", "none", "null", "-"})
_PLAIN = r"^[0-9]+(\.[0-9]*)?$"
_NUMERAL = re.compile(r"[+-]?(?P<digits>\d+\.?\d*|\.\d+)(?P<exponent>e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?P<separator>[,.'’\s])\d{3}((?P=separator)\d{3})*(?!(?P=separator))([.,]\d+)?"
)
_EITHER_MARK = r"^[1-9][0-9]{0,2}[,.][0-9]{3}$"
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?$"
_DATE = re.compile(
    r"(?P<first>\d{1,4})(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<third>\d{1,4})"
    r"(?:(?:T|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?P<seconds>:\d\d(?:[.,]\d+)?)?"
    r"\s*(?P<half>[AP]M)?\s*(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_CLOCK_ONLY = re.compile(r"\d+(:\d\d){1,2}([.,]\d+)?")
_DIGITS_TO_THE_MILLISECOND = 13
# A spreadsheet's count of days since 1900, from 2009 to 2064. As seconds, these are all on 1 January 1970.
_SERIAL_DAYS = (40_000, 60_000)


class _BadCellError(Exception):
    """The message follows the column's name."""


@dataclass(frozen=True)
class Times:
    epoch: Floats
    wall: Floats  # dates without a zone, read as if in UTC


class Cells:
    """Reads the columns of one file, and lists the cells that it can't read."""

    def __init__(self, problems: ProblemLog, file: str, numeric_columns: list[pa.ChunkedArray]) -> None:
        """The columns are a sample, which shows the file's decimal mark."""
        self._problems, self._file = problems, file
        self._decimal_marks = {mark for mark in ".," if any(_shows(mark, cells) for cells in numeric_columns)}

    def numbers(self, name: str, cells: pa.ChunkedArray, limit: float, *, whole: bool = False) -> Floats:
        numbers = _cast(cells, pa.float64())
        if numbers is None or "," in self._decimal_marks:
            numbers = self._plain_numbers(cells)
        numbers[~_is_within(numbers, limit, whole=whole)] = np.nan
        for row, cell in _unread(cells, numbers):
            try:
                number = float(self._numeral(cell, _NOT_A_NUMBER)[0])
                if not 0 <= number < limit or (whole and not number.is_integer()):
                    raise _BadCellError(_NOT_A_NUMBER)
                numbers[row] = number
            except _BadCellError as error:
                self.lose(name, str(error), cell)
        return numbers

    def times(self, name: str, cells: pa.ChunkedArray) -> Times:
        has_exponent = any(b"e" in text or b"E" in text for text in map(_characters, cells.chunks))
        epoch = None if has_exponent else _cast(cells, pa.float64())
        wall = np.full(len(cells), np.nan)
        if epoch is None:
            epoch = self._plain_numbers(cells)
            microseconds = _cast(_matching(cells, _ISO_DATE), pa.timestamp("us"), pa.int64())
            if microseconds is not None:
                wall = microseconds / 1e6
        epoch[~_is_within(epoch, TICK_LIMIT) | _is_serial_day(epoch)] = np.nan
        wall[~_is_within(wall, TICK_LIMIT)] = np.nan
        for row, cell in _unread(cells, np.fmax(epoch, wall)):
            try:
                seconds, has_zone = self._time(cell)
                (epoch if has_zone else wall)[row] = seconds
            except _BadCellError as error:
                self.lose(name, str(error), cell)
        return Times(epoch, wall)

    def lose(self, name: str, cause: str, example: str, count: int = 1) -> None:
        self._problems.add("bad_value", self._file, f"{name} {cause}", example, count)

    def _plain_numbers(self, cells: pa.ChunkedArray) -> Floats:
        if self._decimal_marks == {","}:
            cells = pc.replace_substring(_matching(cells, r"^[0-9]+(,[0-9]*)?$"), ",", ".")
        return _floats(pc.cast(_matching(cells, _PLAIN), pa.float64()))

    def _numeral(self, cell: str, otherwise: str) -> re.Match[str]:
        if re.match(_EITHER_MARK, cell):
            if len(self._decimal_marks) != 1:
                raise _BadCellError(_COMMA)
            if cell[-4] not in self._decimal_marks:
                cell = cell.replace(cell[-4], "")
        elif grouped := _GROUPED.fullmatch(cell):
            cell = cell.replace(grouped["separator"], "")
        if numeral := _NUMERAL.fullmatch(cell.replace(",", ".")):
            return numeral
        raise _BadCellError(otherwise)

    def _time(self, cell: str) -> tuple[float, bool]:
        """Seconds since the epoch, and whether the cell fixes their zone."""
        if _CLOCK_ONLY.fullmatch(cell):
            raise _BadCellError(ROUNDED)
        if date := _DATE.fullmatch(cell):
            seconds, has_zone = _date(date).timestamp(), date["zone"] is not None
        else:
            numeral = self._numeral(cell, _NOT_A_TIME)
            seconds, has_zone = float(numeral[0]), True
            is_short = numeral["exponent"] and len(numeral["digits"]) <= _DIGITS_TO_THE_MILLISECOND
            if (is_short and 0 < seconds < TICK_LIMIT) or _SERIAL_DAYS[0] <= seconds < _SERIAL_DAYS[1]:
                raise _BadCellError(ROUNDED)
        if not 0 <= seconds < TICK_LIMIT:
            raise _BadCellError(_NOT_A_TIME)
        return seconds, has_zone


def _date(parts: re.Match[str]) -> datetime:
    if not parts["seconds"]:
        raise _BadCellError(ROUNDED)
    first, second, third = parts.group("first", "second", "third")
    if len(first) == 4:
        readings = [(first, second, third)]
    elif len(third) != 4:
        raise _BadCellError(_DAY_OR_MONTH)
    else:
        readings = [(third, second, first)] + ([] if parts["mark"] == "." else [(third, first, second)])
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].upper() == "PM" else 0)
    zone = (parts["zone"] or "Z").upper().replace("UTC", "Z")
    dates = set()
    for year, month, day in readings:
        with suppress(ValueError):
            text = f"{year}-{month:0>2}-{day:0>2}T{hour:02}:{parts['minute']}{parts['seconds']}{zone}"
            dates.add(datetime.fromisoformat(text))
    if len(dates) != 1:
        raise _BadCellError(_DAY_OR_MONTH if dates else _NOT_A_TIME)
    return dates.pop()


def _shows(mark: str, cells: pa.ChunkedArray) -> bool:
    """Whether some cell can be read only with this decimal mark."""
    decimals = _matching(cells, rf"^[0-9,.' ]*[0-9][{mark}][0-9]+$")
    is_grouping = pc.match_substring_regex(decimals, rf"^[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})+$")
    return bool(pc.any(pc.invert(is_grouping)).as_py())


def _is_within(numbers: Floats, limit: float, *, whole: bool = False) -> NDArray[np.bool_]:
    return (numbers >= 0) & (numbers < limit) & ((numbers == np.floor(numbers)) if whole else True)


def _is_serial_day(numbers: Floats) -> NDArray[np.bool_]:
    return (numbers >= _SERIAL_DAYS[0]) & (numbers < _SERIAL_DAYS[1])


def _characters(cells: pa.StringArray) -> bytes:
    return bytes(cells.buffers()[2] or b"")


def _matching(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)


def _floats(numbers: pa.ChunkedArray) -> Floats:
    return np.array(numbers.to_numpy(), dtype=np.float64)


def _cast(cells: pa.ChunkedArray, *types: pa.DataType) -> Floats | None:
    try:
        pc.cast(cells[:100], types[0])  # a cast that fails on every cell is slow
        return _floats(reduce(pc.cast, types, cells))
    except pa.ArrowInvalid:
        return None


def _unread(cells: pa.ChunkedArray, numbers: Floats) -> list[tuple[int, str]]:
    """The row and text of each cell that holds something and has no number yet."""
    rows = np.flatnonzero(np.isnan(numbers) & pc.is_valid(cells).to_numpy())
    found = zip(rows.tolist(), cells.take(rows).to_pylist(), strict=True)
    return [(row, cell) for row, cell in found if cell.lower() not in _BLANKS]
