"""Gather a shard's iterations into a few files, so that run-wide jobs never open a file per iteration."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope._base import atomic, layout, sql
from rollscope._diagnose import statistics

TABLES = {"iteration_metrics": layout.METRICS, "chains": layout.CHAINS, "chain_engines": layout.CHAIN_ENGINES}
FILES = (*(f"{name}.parquet" for name in TABLES), statistics.SUMS, statistics.SORTED_VALUES)

_REPETITIVE = ["iteration", "attempt", "engine_key", "prefill_key"]


def gather(keys: Sequence[str], folder: str, resources: sql.Resources) -> None:
    """Write FILES into `folder`. The tables' files are empty if the shard has only unplaced requests."""
    iterations = sorted(set(keys) - {layout.UNPLACED}, key=layout.numbers_of)
    for name, pattern in TABLES.items():
        parts = [
            pa.ipc.open_stream(Path(pattern.format(key=key)).read_bytes()).read_all() for key in iterations
        ]
        with atomic.replacing(Path(folder, f"{name}.parquet")) as partial:
            partial.touch()
            if parts:
                pq.write_table(
                    pa.concat_tables(parts), partial, compression="none", use_dictionary=_REPETITIVE
                )
    statistics.summarise_shard(sorted(keys), folder, resources)


def attach_tables(db: sql.Database, folders: Sequence[str]) -> None:
    for name in TABLES:
        paths = (Path(folder, f"{name}.parquet") for folder in folders)
        db.attach(name, [path for path in paths if path.stat().st_size])
