"""Gather one iteration's records from the converted parts."""

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope._base.sql import Database
from rollscope._formats.reading import records

_FOR_THE_CATALOG = frozenset({"iteration", "episode", "position", "alias", "rollout_s", "train_step_s"})
_COLUMNS = [name for name in records.STORED.names if name not in _FOR_THE_CATALOG]

# What the SQL for the rarer cases fills in, and its value in the usual one.
_DEFAULTS = {
    "nth": pa.scalar(1),  # which of the requests with this app_id and step
    "send": pa.scalar(1),
    "records": pa.scalar(1),  # how many records this row stands for
    "prefill_engine_name": pa.scalar(None, pa.string()),
    "decode_add_tick": pa.scalar(None, pa.float64()),
    "decode_resume_tick": pa.scalar(None, pa.float64()),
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
    tables = [_read_rows(**part) for part in db.rows("join/row_numbers", placement=placement, key=key)]
    table = records.padded(pa.concat_tables(tables, promote_options="default"), _COLUMNS).select(_COLUMNS)
    for name, default in _DEFAULTS.items():
        table = table.append_column(name, pa.repeat(default, len(table)))
    return table


def _read_rows(path: str, first_row: int, last_row: int, rows: list[int] | None) -> pa.Table:
    with pq.ParquetFile(path, pre_buffer=False) as part:
        group_size = part.metadata.row_group(0).num_rows
        groups = range(first_row // group_size, last_row // group_size + 1)
        columns = [name for name in part.schema_arrow.names if name not in _FOR_THE_CATALOG]
        table = part.read_row_groups(groups, columns, use_threads=False)
    skipped = groups.start * group_size
    if rows is None:
        return table[first_row - skipped : last_row - skipped + 1]
    return table.take([row - skipped for row in rows])
