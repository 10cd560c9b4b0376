"""The two jobs that work on a shard of iterations, and the files that each writes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rollscope._base import layout, sql
from rollscope._base.chunks import chunks
from rollscope._join.join import join
from rollscope._measure.iteration import measure
from rollscope._workflow.jobs import check_not_stopping

_RECORDS_AT_ONCE = 200_000  # about 350 MB

# Requests of no iteration are in the table, the CSV and the statistics, and have no trace or analysis.
_JOINED = (layout.REQUESTS, layout.TALLY, layout.CHARTS)
_MEASURED = (
    *(layout.ENGINES, layout.TRAJECTORIES, layout.TIMELINE, layout.ENGINE_LOAD),
    *(layout.METRICS, layout.CHAINS, layout.CHAIN_ENGINES),
)


def join_iterations(
    iterations: Mapping[str, Mapping[str, Any]], placement: str, resources: sql.Resources
) -> None:
    """`iterations` gives each key's `size`, about its count of records, and its `zone_shifts`."""
    for keys in chunks({key: each["size"] for key, each in iterations.items()}, _RECORDS_AT_ONCE):
        check_not_stopping()
        with sql.database(replace(resources, threads=1)) as db:  # one thread keeps rows in order
            measure(db, keys, join(db, {key: iterations[key] for key in keys}, placement))


def joined_files(key: str) -> list[str]:
    return [each.format(key=key) for each in (_JOINED if layout.is_unplaced(key) else _JOINED + _MEASURED)]


def emitted_files(key: str) -> list[str]:
    """Once they are written: only a large iteration has an excerpt, and unplaced requests have no trace."""
    paths = (each.format(key=key) for each in (layout.CSV_PART, layout.TRACE, layout.TRACE_EXCERPT))
    return [path for path in paths if Path(path).exists()]
