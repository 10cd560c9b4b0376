"""The files that the diagnosis reads of an iteration.

They are in Arrow's own format. A thousand are read on every pass, and Parquet's metadata made that slow.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rollscope._base import atomic

_FILES_AT_ONCE = 100  # until they are combined, each one's schema takes many times its row's memory


def write_measures(table: pa.Table, path: str) -> None:
    # A copy, since the bytes under a NULL and around a slice are left over from other iterations.
    own = table.take(np.arange(len(table)))
    with atomic.replacing(path) as partial, pa.ipc.new_stream(str(partial), own.schema) as stream:
        stream.write_table(own)


def read_measures(paths: Sequence[str]) -> pa.Table:
    batches = (paths[first : first + _FILES_AT_ONCE] for first in range(0, len(paths), _FILES_AT_ONCE))
    return pa.concat_tables(pa.concat_tables(map(_read, batch)).combine_chunks() for batch in batches)


def _read(path: str) -> pa.Table:
    with pa.OSFile(path) as file:
        return pa.ipc.open_stream(file.read_buffer()).read_all()
