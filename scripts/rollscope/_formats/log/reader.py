"""The driver's log: a row per record, or per step of a totals line. See docs/log.md."""

from collections.abc import Iterator

import pyarrow as pa

from rollscope._formats.log import blocks, markers, trajectories
from rollscope._formats.log.clock import Clock
from rollscope._formats.log.layout import Layout
from rollscope._formats.log.rows import Faults, Rows
from rollscope._formats.reading import records
from rollscope._formats.reading.contract import Context, Piece


def read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    """A table's rows are grouped by kind; `position` gives their order in the file."""
    clock = Clock(piece, context.timezone)
    for block in blocks.forwards(piece, context.problems):
        tables = _parse(Faults(Layout(block), piece.name, context.problems), clock)
        if tables:
            yield pa.concat_tables(tables, promote_options="default")


def _parse(faults: Faults, clock: Clock) -> list[pa.Table]:
    found = [rows for rows in (*trajectories.parse(faults), *markers.parse(faults)) if len(rows.at)]
    clock.stamp(faults.layout, found)
    return [_table(rows, faults.layout.offset) for rows in found]


def _table(rows: Rows, offset: int) -> pa.Table:
    numbers = {
        column: pa.array(found, from_pandas=True).cast(records.SCHEMA.field(column).type)
        for column, found in rows.numbers.items()
    }
    kinds = pa.repeat(rows.kind, len(rows.at))
    return pa.table({"kind": kinds, "position": rows.at + offset, **rows.names, **numbers})
