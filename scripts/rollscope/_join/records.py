"""Gather one iteration's records from the converted parts."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq

from rollscope._convert import records
from rollscope._sql import Database

_FOR_THE_CATALOG = frozenset({"iteration", "episode", "position", "alias", "rollout_s", "train_step_s"})
_COLUMNS = [name for name in records.STORED.names if name not in _FOR_THE_CATALOG]

# What the SQL for the rarer cases fills in, and its value in the usual one.
_DEFAULTS = {
    "nth": pa.scalar(1),  # which of the requests with this app_id and step
    "send": pa.scalar(1),
    "records": pa.scalar(1),  # how many records this row stands for
    "prefill_engine_name": pa.scalar(None, pa.string()),
    "decode_add_tick": pa.scalar(None, pa.float64()),
} | dict.fromkeys(
    (
        "is_disaggregated",
        "is_paired_by_time",
        "is_surplus",
        "was_retried",
        "has_samples",
        "is_in_several_files",
    ),
    pa.scalar(None, pa.bool_()),
)


def read_records(db: Database, key: str, placement: str) -> pa.Table:
    parts = db.arrow("join/row_numbers", placement=placement, key=key)
    tables = map(_read_rows, parts["path"].to_pylist(), parts["rows"].to_numpy())
    table = records.padded(pa.concat_tables(tables, promote_options="default"), _COLUMNS).select(_COLUMNS)
    for name, default in _DEFAULTS.items():
        table = table.append_column(name, pa.repeat(default, len(table)))
    return table


def _read_rows(path: str, rows: npt.NDArray[np.int32]) -> pa.Table:
    """The given rows, in rising order, reading only the row groups from the first to the last."""
    with pq.ParquetFile(path, pre_buffer=False) as part:
        ends = np.cumsum([part.metadata.row_group(group).num_rows for group in range(part.num_row_groups)])
        first, last = np.searchsorted(ends, rows[[0, -1]], side="right")
        columns = [name for name in part.schema_arrow.names if name not in _FOR_THE_CATALOG]
        table = part.read_row_groups(range(first, last + 1), columns, use_threads=False)
    rows = rows - (ends[first - 1] if first else 0)
    is_one_run = rows[-1] - rows[0] + 1 == len(rows)
    return table.slice(rows[0], len(rows)) if is_one_run else table.take(rows)
