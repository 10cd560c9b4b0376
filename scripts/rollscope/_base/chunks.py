"""Iterations that share their statements, to share the cost of planning them.

Their rows are told apart by `key_no`, the iteration's place in its chunk. Nothing that is written for an
iteration may depend on the rest of its chunk, since a later run may redo it alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def chunks(sizes: Mapping[str, int], usual: int) -> Iterator[list[str]]:
    """The keys, in runs of about equal size, near `usual`. A much larger iteration goes alone."""
    total = sum(sizes.values())
    even = total / max(1, round(total / usual))
    chunk: list[str] = []
    for key, size in sizes.items():
        if chunk and size / 2 + sum(sizes[each] for each in chunk) > even:
            yield chunk
            chunk = []
        chunk.append(key)
    if chunk:
        yield chunk


def split(table: pa.Table, count: int) -> list[pa.Table]:
    """The rows of each of `count` iterations, from a table in the order of `key_no`."""
    bounds = table["key_no"].to_numpy().searchsorted(range(count + 1))
    return [table.drop_columns("key_no")[start:stop] for start, stop in pairwise(bounds)]


def beside(table: pa.Table, *others: pa.Table, **columns: object) -> pa.Table:
    """The table with more columns for the same rows, which replace any of the same name."""
    return pa.table({name: each[name] for each in (table, *others) for name in each.column_names} | columns)


def numbered(table: pa.Table, name: str = "row_no") -> pa.Table:
    return beside(table, **{name: np.arange(len(table))})


def group_numbers(columns: Sequence[pa.ChunkedArray]) -> NDArray[np.int64]:
    """For each row, the place of its values among the distinct ones, in order and with NULL last."""
    keys = [_places(column) for column in columns if column is columns[0] or column.null_count < len(column)]
    order = np.lexsort(keys[::-1])
    is_new = np.zeros(len(order), bool)
    for key in keys:
        is_new[1:] |= np.diff(key[order]) != 0
    numbers = np.empty(len(order), np.int64)
    numbers[order] = is_new.cumsum()
    return numbers


def _places(values: pa.ChunkedArray) -> NDArray[Any]:
    """In the smallest type that holds them, which sorts quickest."""
    encoded = values.combine_chunks().dictionary_encode(null_encoding="encode")
    places: NDArray[Any] = pc.rank(encoded.dictionary).to_numpy()
    return np.asarray(places.astype(np.min_scalar_type(len(places)))[encoded.indices.to_numpy()])
