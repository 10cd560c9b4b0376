"""An iteration's measures: one wide row, with a list for each of its small tables.

The file is in Arrow's own format. A thousand are read on every pass, and Parquet's metadata made that slow.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from rollscope._base import atomic

_FILES_AT_ONCE = 100  # until they are combined, each one's schema takes many times its row's memory


def write_measures(path: str, rows: Iterable[pa.Table], lists: Mapping[str, pa.Table]) -> None:
    """SQL could gather these, but planning that takes longer than all the queries that it gathers."""
    columns = {name: row[name] for row in rows for name in row.column_names}
    measures = pa.table(columns | {name: _as_list(table) for name, table in lists.items()})
    with atomic.replacing(path) as partial, pa.ipc.new_stream(str(partial), measures.schema) as stream:
        stream.write_table(measures)


def read_measures(paths: Sequence[str]) -> pa.Table:
    batches = (paths[first : first + _FILES_AT_ONCE] for first in range(0, len(paths), _FILES_AT_ONCE))
    return pa.concat_tables(pa.concat_tables(map(_read, batch)).combine_chunks() for batch in batches)


def _read(path: str) -> pa.Table:
    with pa.OSFile(path) as file:
        return pa.ipc.open_stream(file.read_buffer()).read_all()


def _as_list(table: pa.Table) -> pa.ListArray:
    # From a buffer, since pyarrow.array would import pandas.
    offsets = pa.Array.from_buffers(pa.int32(), 2, [None, pa.py_buffer(np.array([0, len(table)], np.int32))])
    fields = [column.combine_chunks() for column in table.columns]
    return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(fields, table.column_names))
