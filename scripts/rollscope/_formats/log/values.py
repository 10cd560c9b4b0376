"""Turn the text of many values into numbers, dates and ids. A bad one becomes NaN or null."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope._formats.log.text import Numbers, Positions, Text

_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_PREFIX_OF_NEXT_LINE = r"\s*(?:[\[(].*)?"
_DRESSED_NUMBER = re.compile(
    rf"(?:np\.\w+\(|tensor\()?\+?({_NUMBER})\)?{_PREFIX_OF_NEXT_LINE}".encode(), re.DOTALL
)
_PLAIN_NAME = r"[\x2d-Z\\-z]+"  # from - to z, but for [
_NAME = re.compile(r"(.*?)\s*(?:(?:\[\w+\]\s*|\([^()]* pid=.*)+|\stool call reward:.*)?", re.DOTALL)

_DATE = np.frombuffer(b"0000-00-00 00:00:00.000000", np.uint8)[:, np.newaxis]
_LARGEST_DIGITS = np.frombuffer(b"9999-99-99 99:99:99.999999", np.uint8)[:, np.newaxis] - _DATE
_PLACES = np.arange(len(_DATE), dtype=np.uint8)[:, np.newaxis]
_PAIRS = np.array([0, 2, 5, 8, 11, 14, 17, 20, 22, 24])  # where each two digits start
_WHOLE_SECONDS = len("0000-00-00 00:00:00")
_YEARS = (1971, 2250)  # after the epoch in every zone, and with microseconds that a float holds exactly
_MONTHS = np.arange(f"{_YEARS[0]}-01", f"{_YEARS[1] + 1}-02", dtype="datetime64[M]")
_FIRST_DAYS = _MONTHS.astype("datetime64[D]").astype(np.int64)


@dataclass(frozen=True)
class Range:
    """The numbers that a field may hold."""

    least: float
    limit: float
    whole: bool = False

    def keep(self, found: Numbers) -> Numbers:
        valid = (found >= self.least) & (found < self.limit)
        return np.where(valid & (found == np.floor(found)) if self.whole else valid, found, np.nan)


SECONDS = Range(0, 1e11)
COUNT = Range(0, 2**31, whole=True)
SCORE = Range(-1e300, 1e300)


def number(value: bytes, allowed: Range) -> float:
    return float(allowed.keep(np.array([float(_bare_number(value) or "nan")]))[0])


def numbers(found: pa.Array, allowed: Range) -> Numbers:
    if _bytes_lie_between(found, b".", b"9"):
        with suppress(pa.ArrowInvalid):
            return allowed.keep(found.view(pa.string()).cast(pa.float64()).to_numpy())
    parsed = _repaired(found, _NUMBER, _bare_number).cast(pa.float64())
    return allowed.keep(parsed.to_numpy(zero_copy_only=False))


def names(found: pa.Array) -> pa.Array:
    if _bytes_lie_between(found, b"-", b"z") and pc.min(pc.binary_length(found)).as_py():
        return found.view(pa.string())
    return _repaired(found, _PLAIN_NAME, _bare_name)


def dates(text: Text, starts: Positions, stops: Positions) -> Numbers:
    """Microseconds since 1970 on the local clock. Python prints no fraction where it is zero."""
    found, lengths = text.columns(starts, len(_DATE)), stops - starts
    found[_WHOLE_SECONDS][found[_WHOLE_SECONDS] == ord(",")] = ord(".")
    digits = (found - _DATE) * (np.minimum(lengths, len(_DATE)).astype(np.uint8) > _PLACES)
    valid = (digits <= _LARGEST_DIGITS).all(axis=0)
    valid &= (lengths >= _WHOLE_SECONDS) & (lengths <= len(_DATE))

    century, year, month, day, hour, minute, second, *fraction = digits[_PAIRS] * 10 + digits[_PAIRS + 1]
    months = (century.astype(np.int32) * 100 + year - _YEARS[0]) * 12 + month - 1
    days = _FIRST_DAYS.take(months, mode="clip") + day - 1
    valid &= (months >= 0) & (month >= 1) & (month <= 12) & (day >= 1)
    valid &= (days < _FIRST_DAYS.take(months + 1, mode="clip")) & (hour < 24) & (minute < 60) & (second < 60)
    seconds = ((days * 24 + hour) * 60 + minute) * 60 + second
    microseconds = (fraction[0].astype(np.int32) * 100 + fraction[1]) * 100 + fraction[2]
    return np.where(valid, seconds * 1e6 + microseconds, np.nan)


def _bytes_lie_between(found: pa.Array, least: bytes, greatest: bytes) -> bool:
    """A test of all the values at once, which saves matching each against a pattern."""
    data = np.frombuffer(found.buffers()[2] or b"", np.uint8)
    if not len(data) or data.min() < ord(least) or data.max() > ord(greatest):
        return False
    return not (data == ord("[")).any()  # a prefix such as [train_cluster]


def _repaired(found: pa.Array, plain: str, repair: Callable[[bytes], str | None]) -> pa.Array:
    """The values as strings. Only the few that are not `plain` go through Python."""
    odd = pc.invert(pc.match_substring_regex(found, f"^(?:{plain})$"))
    strings = found.view(pa.string())
    if not odd.true_count:
        return strings
    repairs = pa.array([repair(value) for value in found.filter(odd).to_pylist()], pa.string())
    return pc.replace_with_mask(strings, odd, repairs)


def _bare_number(value: bytes) -> str | None:
    match = len(value) < 1000 and _DRESSED_NUMBER.fullmatch(value)
    return match[1].decode() if match else None


def _bare_name(value: bytes) -> str | None:
    match = len(value) < 1000 and _NAME.fullmatch(value.decode(errors="replace"))
    name = match[1] if match else ""
    return name if name and name.isprintable() and "\N{REPLACEMENT CHARACTER}" not in name else None
