"""Gather the columns of one kind of message, and decide what each fault costs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope._formats.log import values
from rollscope._formats.log.messages import Field, Messages
from rollscope._formats.log.rows import Faults, Rows
from rollscope._formats.log.text import Mask, Numbers, Positions, take


class Fields:
    """A missing key, or a bad value that `identifies` the record, costs the record; others only the value."""

    def __init__(self, messages: Messages, rows: Positions, faults: Faults) -> None:
        self.messages, self.rows, self.faults = messages, rows, faults
        self.at = messages.at[rows]
        self.names: dict[str, pa.Array] = {}
        self._numbers: dict[str, Numbers] = {}
        self._dates: dict[str, Numbers] = {}
        self._lists: dict[str, tuple[Positions, Numbers]] = {}  # each item's row, and the items
        self._bad_values: list[tuple[bytes, Positions]] = []
        self._unfinished = messages.unfinished[rows]
        self._kept = np.ones(len(rows), np.bool_)

    def require(self, condition: Mask) -> None:
        self._kept &= condition

    def name(self, column: str, key: bytes, *, identifies: bool = False) -> None:
        field = self._field(key)
        self.names[column] = values.names(field.values())
        unknown = self.names[column].is_null().to_numpy(zero_copy_only=False)
        self._judge(key, unknown if identifies else unknown & (field.stops > field.starts), identifies)

    def number(self, column: str, key: bytes, allowed: values.Range, *, identifies: bool = False) -> None:
        self._numbers[column] = values.numbers(self._field(key).values(), allowed)
        self._judge(key, np.isnan(self._numbers[column]), identifies)

    def date(self, column: str, key: bytes) -> None:
        field = self._field(key)
        self._dates[column] = values.dates(field.text, field.starts, field.stops)
        self._judge(key, np.isnan(self._dates[column]), identifies=False)

    def number_list(self, column: str, key: bytes, allowed: values.Range, *, required: bool) -> None:
        field = self.messages.list_field(key, self.rows)
        present = self.messages.has(key)[self.rows]
        if required:
            self.require(present)
        self.require(field.closed | ~present | ~self._unfinished)
        lists = pc.ascii_trim_whitespace(field.values().view(pa.string()))
        # A list that lost its bracket runs into the next key.
        broken = (present & ~field.found) | pc.match_substring(lists, ":").to_numpy(zero_copy_only=False)
        filled = np.flatnonzero(~broken & (pc.binary_length(lists).to_numpy() > 0))
        split = pc.split_pattern(take(lists, filled), ",")
        owners = filled[pc.list_parent_indices(split).to_numpy()]
        items = values.numbers(pc.ascii_trim_whitespace(split.flatten()).view(pa.binary()), allowed)
        self._lists[column] = owners, items
        self._bad_values += [(key, np.flatnonzero(broken)), (key, owners[np.isnan(items)])]

    def finish(self, kind: str) -> Rows:
        self._report()
        if self._kept.all():
            return Rows(kind, self.at, self._numbers, self.names, self._dates)
        return self._take(kind, np.flatnonzero(self._kept))

    def finish_by_step(self, kind: str) -> Rows:
        """One row for each index of a message's longest list."""
        self._report()
        counts = [np.bincount(owners, minlength=len(self.rows)) for owners, _ in self._lists.values()]
        steps = np.maximum.reduce(counts) * self._kept
        firsts = np.cumsum(steps) - steps
        rows = self._take(kind, np.repeat(np.arange(len(steps)), steps))
        rows.numbers["step"] = _indices_within(steps).astype(np.float64)
        for (column, (owners, items)), count in zip(self._lists.items(), counts, strict=True):
            kept = self._kept[owners]
            rows.numbers[column] = np.full(len(rows.at), np.nan)
            rows.numbers[column][(firsts[owners] + _indices_within(count))[kept]] = items[kept]
        return rows

    def _field(self, key: bytes) -> Field:
        field = self.messages.field(key, self.rows)
        self.require(field.found & (field.closed | ~self._unfinished))
        return field

    def _judge(self, key: bytes, bad: Mask, identifies: bool) -> None:
        if identifies:
            self.require(~bad)
        else:
            self._bad_values.append((key, np.flatnonzero(bad)))

    def _report(self) -> None:
        self.faults.damaged(self.at[~self._kept & ~self._unfinished])
        self.faults.unfinished(self.at[~self._kept & self._unfinished])
        self.faults.note_folds(self.at)
        for key, rows in self._bad_values:
            self.faults.bad_value(key.decode(), self.at[rows[self._kept[rows]]])

    def _take(self, kind: str, rows: Positions) -> Rows:
        return Rows(
            kind,
            self.at[rows],
            numbers={column: found[rows] for column, found in self._numbers.items()},
            names={column: take(found, rows) for column, found in self.names.items()},
            dates={column: found[rows] for column, found in self._dates.items()},
        )


def _indices_within(sizes: Positions) -> Positions:
    """[2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
