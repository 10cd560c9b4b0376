"""What a field of a JSON source may hold, and what becomes of a value that is something else.

A reader declares a record as a struct with fields of the types below. msgspec checks them as it
decodes. Only when it refuses does `Salvage` go through the values one at a time.
"""

import re
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import pyarrow as pa
from msgspec import Meta

from rollscope._base.problems import ProblemLog
from rollscope._formats.reading.records import SCHEMA

TICK_LIMIT = 1e11  # a time in milliseconds is above it
SECONDS_LIMIT = 1e8
LENGTH_LIMIT = 10**8
INDEX_LIMIT = 2**31

Tick = Annotated[float, Meta(ge=0, lt=TICK_LIMIT)] | None
Seconds = Annotated[float, Meta(ge=0, lt=SECONDS_LIMIT)] | None
Length = Annotated[int, Meta(ge=0, lt=LENGTH_LIMIT)] | None
Index = Annotated[int, Meta(ge=0, lt=INDEX_LIMIT)] | None
Reward = Annotated[float, Meta(gt=-1e30, lt=1e30)] | None
Text = str | None
Name = str | int | None
TimingSource = Literal["engine", "client"] | None

_EXPECTED: dict[object, str] = {
    Tick: "a time in epoch seconds",
    Seconds: "a duration in seconds",
    Length: "a number of tokens",
    Index: "a whole number from 0 to 2,147,483,647",
    Reward: "a finite number",
    Text: "valid text",
    Name: "valid text or an integer",
    TimingSource: "`engine` or `client`",
}
_NUMBERS = (Tick, Seconds, Length, Index, Reward)
_NUMERAL = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")

_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxlevel = 120, 2

S = TypeVar("S", bound=msgspec.Struct)
T = TypeVar("T")


def shown(value: object) -> str:
    """A short example for problems.csv, which can be written as UTF-8 whatever the value."""
    return _SHORT.repr(value)


@dataclass(frozen=True)
class Salvage:
    """Keeps what can be kept of one file's records, and lists the rest."""

    problems: ProblemLog
    file: str

    def record(self, shape: type[S], fields: dict[str, Any]) -> S:
        return shape(**{name: self.value(name, kind, fields.get(name)) for name, kind in _fields(shape)})

    def value(self, name: str, kind: object, value: object) -> Any:
        if value is None:
            return None
        meant, repair = value, None
        if kind in _NUMBERS and isinstance(value, str) and _NUMERAL.fullmatch(value):
            meant, repair = float(value), "a number written as text; it was read as the number"
        elif kind == Text and type(value) is int:
            meant, repair = str(value), "a number where text belongs; it was read as text"
        if isinstance(meant, float) and meant.is_integer() and abs(meant) < 2**53:
            meant = int(meant)
        try:
            checked = _decoder(kind).decode(msgspec.json.encode(meant))
        except (ValueError, msgspec.DecodeError, RecursionError):  # a lone surrogate can't be encoded
            checked = None
        if checked is None:  # NaN and Infinity are encoded as null
            message = f"{name} is not {_EXPECTED[kind]}, so it is left unknown. Check the file's writer."
            self.problems.add("bad_value", self.file, message, shown(value))
            return None
        if repair:
            self.problems.add("repaired_value", self.file, f"{name} is {repair}.", shown(value))
        return checked

    def skip(self, cause: str, example: object, count: int = 1) -> None:
        message = f"{cause}, so it is left out. Check the file's writer."
        self.problems.add("bad_record", self.file, message, shown(example), count)


@cache
def _decoder(kind: object) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


@cache
def _fields(shape: type[msgspec.Struct]) -> list[tuple[str, object]]:
    return [(field.name, field.type) for field in msgspec.structs.fields(shape)]


def attributes(records: Sequence[object], *names: str) -> dict[str, list[Any]]:
    return {name: list(map(attrgetter(name), records)) for name in names}


def table(**columns: object) -> pa.Table:
    """Columns of `records.SCHEMA`, each a list or one value for all rows."""
    rows = next(len(values) for values in columns.values() if isinstance(values, list))
    return pa.table(
        {
            name: pa.array(values, SCHEMA.field(name).type)
            if isinstance(values, list)
            else pa.repeat(pa.scalar(values, SCHEMA.field(name).type), rows)
            for name, values in columns.items()
        }
    )


def batches(records: Iterable[T], size: int) -> Iterator[list[T]]:
    """If the file breaks off, the records before the break come out before the error."""
    batch: list[T] = []
    try:
        for record in records:
            batch.append(record)
            if len(batch) == size:
                yield batch
                batch = []
    except OSError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch
