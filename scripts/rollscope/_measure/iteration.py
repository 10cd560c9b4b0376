"""Measure some iterations, from the tables that the join has left in `db`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope._base import atomic, layout, parquet
from rollscope._base.chunks import beside, split
from rollscope._base.sql import Database
from rollscope._measure import concurrency
from rollscope._measure.charts import write_charts

_SUSPECTS = pa.schema({"key_no": pa.int64(), "engine_key": pa.int64(), "is_suspect": pa.bool_()})
_CHAINS = (
    *("key_no", "iteration", "attempt", "chain", "end_us", "route_us", "queue_us", "env_us"),
    *("env_over_p95_us", "cache_miss_us", "length_cap_us", "preemption_us", "unseen_us", "unseen_env_us"),
)


def measure(db: Database, keys: Sequence[str], requests: pa.Table) -> None:
    db.view("measure/intervals")
    db.create("measure/span")
    load = concurrency.load(db.arrow("measure/engine_spans"), ["running", "queued", "tokens_in_flight"])
    engines = _engines(db, load)
    db.create("measure/phase_totals")
    workload = db.keep("measure/workload")
    db.create("measure/preemptions")
    chains = db.keep("measure/chains")
    trajectories = db.keep("measure/trajectories")
    lists = {
        "engines": engines,
        "slowest": db.arrow("measure/slowest"),
        "tools": db.keep("measure/tools"),
        "subject_ends": db.arrow("measure/subject_ends"),
    }
    metrics = beside(
        workload,
        db.arrow("measure/ends"),
        db.arrow("measure/groups"),
        **{name: _as_lists(table, len(keys)) for name, table in lists.items()},
    )
    addresses = engines["address"].take(pc.index_in(load["engine_key"], engines["engine_key"]))
    named_load = beside(load.drop_columns(["engine_key", "until_us"]), engine=addresses)

    for write, pattern, table in (
        (parquet.write, layout.ENGINES, _published(engines, "engine_key")),
        (parquet.write, layout.TRAJECTORIES, _published(trajectories, "from_last")),
        (parquet.write_integers, layout.TIMELINE, db.arrow("measure/drawn_timeline")),
        (parquet.write_integers, layout.ENGINE_LOAD, named_load),
        (_write_stream, layout.METRICS, metrics),
        (_write_stream, layout.CHAINS, chains.select(_CHAINS)),
        (_write_stream, layout.CHAIN_ENGINES, db.arrow("measure/chain_engines")),
    ):
        for key, rows in zip(keys, split(table, len(keys)), strict=True):
            if not layout.is_unplaced(key):
                write(rows, pattern.format(key=key))
    write_charts(db, keys, requests, chains, load)


def _engines(db: Database, load: pa.Table) -> pa.Table:
    db.register("engine_load", load)
    _compare_decode_speeds(db)
    admitting = db.keep("measure/admitting")
    as_one_engine = beside(admitting, engine_key=admitting["key_no"])
    db.register("fleet_load", concurrency.load(as_one_engine, ["queued", "taken"]))
    db.create("measure/queues")
    return db.keep("measure/engines")


def _compare_decode_speeds(db: Database) -> None:
    spans = concurrency.with_integrals(db.arrow("measure/decode_spans"), ["batch", "context"])
    db.register("decode_spans", spans)
    db.create("measure/decode_cells")
    db.register("suspects", _SUSPECTS.empty_table())
    speeds = db.keep("measure/decode_speeds")
    if suspects := speeds.filter(speeds["is_suspect"]).select(_SUSPECTS.names):
        db.register("suspects", suspects)
        db.register("first_speeds", speeds)
        db.register("second_speeds", db.arrow("measure/decode_speeds"))
        db.register("decode_speeds", db.arrow("measure/compare_again"))


def _published(table: pa.Table, first_private: str) -> pa.Table:
    return table.select(["key_no", *table.column_names[: table.column_names.index(first_private)]])


def _as_lists(table: pa.Table, count: int) -> pa.ListArray:
    """A list of rows for each iteration."""
    offsets = table["key_no"].to_numpy().searchsorted(range(count + 1))
    rows = table.drop_columns("key_no")
    fields = [column.combine_chunks() for column in rows.columns]
    return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(fields, rows.column_names))


def _write_stream(table: pa.Table, path: str) -> None:
    """Arrow's own format, which is quicker to read than Parquet where a file has few rows."""
    # The bytes under a NULL and around a slice are left over from others.
    own = table.take(np.arange(len(table)))
    with atomic.replacing(path) as partial, pa.ipc.new_stream(str(partial), own.schema) as stream:
        stream.write_table(own)
