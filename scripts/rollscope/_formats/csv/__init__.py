"""request_statistics.csv: the router's record of each request, as written or as a spreadsheet saved it."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from rollscope._formats.csv import rows as csv_rows
from rollscope._formats.csv.cells import Cells
from rollscope._formats.csv.clock import TIMES, Clock
from rollscope._formats.reading.contract import Context, Format, Piece
from rollscope._formats.reading.records import typed
from rollscope._formats.reading.values import INDEX_LIMIT, SECONDS_LIMIT

_TEXTS = {
    "request_id": "raw_id",
    "app_id": "app_id",
    "address": "address",
    "base_address": "base_address",
    "status": "router_status",
}
_NUMBERS = ["duration_seconds", "duration_ms", "total_events", *TIMES]
_SAMPLE_ROWS = 1000


def read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    blocks = csv_rows.blocks(piece, [*_TEXTS, *_NUMBERS, "has_end_event"], context)
    if (first := next(blocks, None)) is None:
        return
    cells = Cells(context, piece.name, sample=first.select(_NUMBERS)[:_SAMPLE_ROWS])
    clock = Clock(cells, context)
    for rows in chain([first], blocks):
        seconds = cells.numbers(rows, "duration_seconds", SECONDS_LIMIT)
        milliseconds = cells.numbers(rows, "duration_ms", SECONDS_LIMIT * 1000)
        ticks, assumed_zone = clock.ticks(rows, np.where(np.isnan(seconds), milliseconds / 1000, seconds))
        numbers = ticks | {"duration_seconds": seconds, "duration_ms": milliseconds}
        numbers["total_events"] = cells.numbers(rows, "total_events", INDEX_LIMIT, whole=True)
        columns = {
            "kind": pa.repeat("step", len(rows)),
            **{column: rows[name] for name, column in _TEXTS.items()},
            **{name: pa.array(found, from_pandas=True) for name, found in numbers.items()},  # NaN is NULL
            "assumed_zone": assumed_zone,
            "has_end_event": cells.flags(rows, "has_end_event"),
        }
        yield typed(pa.table(columns))


FORMAT = Format(
    name="csv",
    glob_setting="request_statistics_glob",
    noun="request_statistics CSV",
    read=read,
    recognises=csv_rows.has_key_column,
    side="agent",
    precedence=50,
    id_style="saved",
    growth="inserted",
    has_dates=True,
    is_router_table=True,
)
