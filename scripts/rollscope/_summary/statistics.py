"""The statistics job: distributions and totals over every request of the run."""

from collections.abc import Iterable

from rollscope._base import atomic, sql

_PERCENTILES = ("p50", "p90", "p95", "p99")  # as summary/metrics.sql lists them


def write_statistics(
    requests: Iterable[str], engines: Iterable[str], output: str, resources: sql.Resources
) -> None:
    with sql.database(resources) as db:
        db.attach("requests", requests)
        db.attach("engines", engines)
        db.create("summary/request_groups")
        statistics = db.rows("summary/totals")[0] | {"engines": db.rows("summary/engine_ranking")}
        statistics["metrics"] = {name: _named(row) for name, row in db.rows("summary/metrics")[0].items()}
    for counts in ("by_status", "by_tpot_category"):
        statistics[counts] = statistics[counts] or {}
    atomic.write_json(output, statistics)


def _named(metric: sql.Row) -> sql.Row:
    values = metric.pop("percentiles") or [None] * len(_PERCENTILES)
    return metric | dict(zip(_PERCENTILES, values, strict=True))
