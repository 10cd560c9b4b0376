"""Gather a shard's iterations into a few files, so that run-wide jobs never open a file per iteration."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rollscope._base import atomic, layout, sql
from rollscope._diagnose import statistics

# Arrow's own format opens far quicker than Parquet with so many columns. The long tables are streamed.
_METRICS = "iteration_metrics.arrows"
_LONG_TABLES = {"chains.parquet": layout.CHAINS, "chain_engines.parquet": layout.CHAIN_ENGINES}
_REPETITIVE = ["key", "engine_key", "prefill_key"]
FILES = (_METRICS, *_LONG_TABLES, statistics.SUMS, statistics.SORTED_VALUES)


def gather(keys: Sequence[str], folder: str, resources: sql.Resources) -> None:
    """Write FILES into `folder`."""
    statistics.summarise_shard(sorted(keys), folder, resources)
    iterations = sorted((key for key in keys if not layout.is_unplaced(key)), key=layout.numbers_of)
    if not iterations:
        for name in (_METRICS, *_LONG_TABLES):
            atomic.write_text(Path(folder, name), "")
        return
    metrics = _keyed(layout.METRICS, iterations).combine_chunks()
    with atomic.replacing(Path(folder, _METRICS)) as path, pa.ipc.new_stream(path, metrics.schema) as stream:
        stream.write_table(metrics)
    for name, pattern in _LONG_TABLES.items():
        table = _keyed(pattern, iterations).drop_columns(["iteration", "attempt"])
        with atomic.replacing(Path(folder, name)) as path:
            pq.write_table(table, path, compression="none", use_dictionary=_REPETITIVE)


def attach_tables(db: sql.Database, folders: Sequence[str]) -> None:
    """Give `db` the run's `iteration_metrics`, `chains` and `chain_engines`."""
    folders = [folder for folder in folders if Path(folder, _METRICS).stat().st_size]
    metrics = pa.concat_tables(read_stream(Path(folder, _METRICS)) for folder in folders)
    db.register("iteration_metrics", metrics.combine_chunks())
    for name in _LONG_TABLES:
        db.attach(Path(name).stem, [Path(folder, name) for folder in folders])


def _keyed(pattern: str, keys: Sequence[str]) -> pa.Table:
    tables = [read_stream(Path(pattern.format(key=key))) for key in keys]
    owners = np.repeat(range(len(keys)), [len(table) for table in tables])
    return pa.concat_tables(tables).append_column("key", pa.array(keys).take(owners))


def read_stream(path: Path) -> pa.Table:
    return pa.ipc.open_stream(path.read_bytes()).read_all()
