"""Write the traces of some iterations, and their parts of the enhanced CSV."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow.parquet as pq

from rollscope._base import layout, parquet, sql
from rollscope._base.chunks import chunks
from rollscope._emit import enhanced_csv, trace

_REQUESTS_AT_ONCE = 50_000
_COLUMNS = sorted({*enhanced_csv.COLUMNS, *trace.REQUEST_COLUMNS})


def emit_iterations(keys: Sequence[str], resources: sql.Resources) -> None:
    paths = {key: layout.REQUESTS.format(key=key) for key in keys}
    for chunk in chunks({key: pq.read_metadata(paths[key]).num_rows for key in keys}, _REQUESTS_AT_ONCE):
        requests = {key: parquet.read(paths[key], _COLUMNS) for key in chunk}
        for key in chunk:
            enhanced_csv.write_part(key, requests[key])
        if requests := {key: rows for key, rows in requests.items() if not layout.is_unplaced(key)}:
            with sql.database(replace(resources, threads=1)) as db:  # one thread keeps rows in order
                trace.write(db, requests)
