"""The driver's log: a row per record, or per step of a totals line. See docs/log.md."""

from collections.abc import Iterator

import pyarrow as pa

from rollscope._base.words import phrase
from rollscope._formats.log import blocks, markers, trajectories
from rollscope._formats.log.clock import Clock
from rollscope._formats.log.layout import Layout
from rollscope._formats.log.rows import Faults, Rows
from rollscope._formats.reading import records
from rollscope._formats.reading.contract import Context, Piece


def read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    """A table's rows are grouped by kind; `position` gives their order in the file."""
    clock = Clock(piece, context.timezone)
    has_records = has_signs_of_records = False
    for block in blocks.forwards(piece, context.problems):
        if tables := _parse(Faults(Layout(block), piece.name, context.problems), clock):
            has_records = True
            yield pa.concat_tables(tables, promote_options="default")
        elif not has_records:
            has_signs_of_records |= trajectories.seems_altered(block.text)
    # Most logs in a run directory are about other things, and are no problem.
    if has_signs_of_records and not has_records and not context.problems.has(piece.name):
        context.problems.add("skipped_file", piece.name, phrase("reading.log.no_records"))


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
