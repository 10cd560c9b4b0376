"""Write an Arrow table as Parquet: for a few thousand rows, in half the time that DuckDB takes."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope._base import atomic

# Ticks and request ids hardly repeat, so building a dictionary of them is wasted work.
_UNIQUE_TEXT = ("raw_id", "request_id", "original_request_key")


def write(table: pa.Table, path: str | Path, rows_per_group: int | None = None) -> None:
    repetitive = [
        field.name for field in table.schema if field.type == pa.string() and field.name not in _UNIQUE_TEXT
    ]
    with atomic.replacing(path) as partial:
        pq.write_table(
            table,
            partial,
            rows_per_group,
            use_dictionary=repetitive,
            write_statistics=False,
            store_schema=False,
        )
