"""Measure one iteration, from the tables that the join has left in `db`. `_diagnose` judges the measures."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from rollscope._base import layout, parquet, sql
from rollscope._base.sql import Database
from rollscope._measure.charts import write_charts
from rollscope._measure.measures import write_measures

SETTINGS: tuple[str, ...] = ()

_FIRST_PRIVATE_ENGINE_COLUMN = "engine_key"


def analyse(db: Database, key: str, requests: int, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Write the iteration's tables and measures, and return what the trace needs of it."""
    known = dict(zip(("iteration", "attempt"), layout.numbers_of(key), strict=True))
    known |= {name: settings[name] for name in SETTINGS} | {"requests": requests} | db.rows("measure/span")[0]

    def given(name: str) -> dict[str, Any]:
        """The values that a file asks for."""
        return {each: value for each, value in known.items() if f"${each}" in sql.text(f"measure/{name}")}

    def create(name: str) -> None:
        db.create(f"measure/{name}", **given(name))

    def query(name: str) -> pa.Table:
        return db.arrow(f"measure/{name}", **given(name))

    create("engine_load")
    db.save("engine_load", layout.ENGINE_LOAD.format(key=key))
    create("decode_speeds")
    create("queues" if known["has_queues"] else "skipped/queues")
    engines = query("engines")
    db.register("engines", engines)
    published = engines.select(range(engines.column_names.index(_FIRST_PRIVATE_ENGINE_COLUMN)))
    parquet.write(published, layout.ENGINES.format(key=key))

    create("phases")
    workload = query("workload")
    known |= workload.to_pylist()[0]
    create("chains")
    create("trajectories")
    db.save("trajectories", layout.TRAJECTORIES.format(key=key))

    write_measures(layout.CHAINS.format(key=key), [query("chain_delays")], {})
    write_measures(layout.CHAIN_ENGINES.format(key=key), [query("chain_engines")], {})
    write_measures(
        layout.METRICS.format(key=key),
        [workload, query("duration"), query("ends"), query("groups")],
        {"engines": engines, "slowest": query("slowest"), "tools": query("tools")},
    )
    write_charts(db, key, known)
    return {"critical_app_id": known["critical_app_id"]}
