"""Measure one iteration, from the tables that the join has left in `db`. `_diagnose` judges the measures."""

from collections.abc import Mapping
from typing import Any

from rollscope import _layout
from rollscope._analyse.charts import write_charts
from rollscope._sql import Database

# A change of one of these analyses every iteration again: the what-ifs depend on them.
SETTINGS = ("slow_engine_ratio", "load_imbalance_ratio", "load_imbalance_queue_share")


def analyse(db: Database, key: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Write the iteration's tables and measures, and return what the trace needs of it."""
    known = dict(zip(("iteration", "attempt"), _layout.numbers_of(key), strict=True))
    known |= {name: settings[name] for name in SETTINGS}
    known |= db.rows("analyse/span")[0]

    def given(*names: str) -> dict[str, Any]:
        return {name: known[name] for name in names}

    db.create("analyse/engine_load")
    db.save("engine_load", _layout.ENGINE_LOAD.format(key=key))
    db.create("analyse/decode_speeds", **given("first_us"))
    db.create("analyse/queues" if known["has_queues"] else "analyse/without_queues/queues")
    db.create("analyse/engine_figures", **given("first_us", "last_us", *SETTINGS))
    db.export("analyse/engines", _layout.ENGINES.format(key=key), **given("iteration", "attempt"))

    db.create("analyse/phases", **given("first_us", "has_trajectories"))
    db.create("analyse/workload", **given("longest_reply"))
    known |= db.table("workload")[0]
    db.create(
        "analyse/chains", **given("env_p95_us", "switch_prefill_ratio", "longest_reply", "mean_shorter_reply")
    )
    db.create("analyse/trajectories", **given("iteration", "attempt", "critical_app_id"))
    db.save("trajectories", _layout.TRAJECTORIES.format(key=key))
    db.export(
        "analyse/measures",
        _layout.MEASURES.format(key=key),
        **given("iteration", "attempt", "first_us", "env_p95_us"),
    )
    write_charts(db, key, known)
    return given("critical_app_id")
