"""request_statistics.csv: the router's record of each request, as written or as a spreadsheet saved it."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope._formats.csv import clock as csv_clock
from rollscope._formats.csv import text as csv_text
from rollscope._formats.csv.cells import Cells
from rollscope._formats.reading.contract import Context, Piece
from rollscope._formats.reading.records import SCHEMA
from rollscope._formats.reading.values import INDEX_LIMIT, SECONDS_LIMIT

_TEXTS = {
    "request_id": "raw_id",
    "app_id": "app_id",
    "address": "address",
    "base_address": "base_address",
    "status": "router_status",
}
_NUMBERS = ("duration_seconds", "duration_ms", "total_events", *csv_clock.COLUMNS)
_COLUMNS = (*_TEXTS, *_NUMBERS, "has_end_event")
_TRUE, _FALSE = ("true", "1", "1.0", "yes"), ("false", "0", "0.0", "no")
_SAMPLE_ROWS = 1000


def read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    blocks = map(_with_every_column, csv_text.blocks(piece, _COLUMNS, context.problems))
    if (first := next(blocks, None)) is None:
        return
    cells = Cells(context.problems, piece.name, [first[name][:_SAMPLE_ROWS] for name in _NUMBERS])
    clock = csv_clock.Clock(cells, context, piece.name)
    for rows in chain([first], blocks):
        yield _records(rows, cells, clock)


def _with_every_column(rows: pa.Table) -> pa.Table:
    absent = pa.nulls(rows.num_rows, pa.string())
    return pa.table({name: rows[name] if name in rows.column_names else absent for name in _COLUMNS})


def _records(rows: pa.Table, cells: Cells, clock: csv_clock.Clock) -> pa.Table:
    seconds = cells.numbers("duration_seconds", rows["duration_seconds"], SECONDS_LIMIT)
    milliseconds = cells.numbers("duration_ms", rows["duration_ms"], SECONDS_LIMIT * 1000)
    columns = {
        "kind": pa.repeat("step", rows.num_rows),
        **{column: rows[name] for name, column in _TEXTS.items()},
        **clock.ticks(rows, np.where(np.isnan(seconds), milliseconds / 1000, seconds)),
        "duration_seconds": seconds,
        "duration_ms": milliseconds,
        "has_end_event": _flags(rows["has_end_event"], cells),
        "total_events": cells.numbers("total_events", rows["total_events"], INDEX_LIMIT, whole=True),
    }
    return pa.table(
        {
            name: pa.array(column, mask=np.isnan(column)).cast(SCHEMA.field(name).type)
            if isinstance(column, np.ndarray)
            else column
            for name, column in columns.items()
        }
    )


def _flags(column: pa.ChunkedArray, cells: Cells) -> pa.ChunkedArray:
    places = pc.index_in(pc.ascii_lower(column), pa.array(_TRUE + _FALSE))
    if unknown := places.null_count - column.null_count:
        example = column.filter(pc.is_null(places)).drop_null()[0].as_py()
        cells.lose("has_end_event", "is neither True nor False, so it is left unknown.", example, unknown)
    return pc.less(places, len(_TRUE))
