"""The statistics job: distributions and totals over every request of the run."""

from collections.abc import Iterable

from rollscope import _atomic, _sql

_PERCENTILES = ("p50", "p90", "p95", "p99")  # as summary/metrics.sql lists them


def write_statistics(
    requests: Iterable[str], engines: Iterable[str], output: str, allowance: _sql.Allowance
) -> None:
    with _sql.database(allowance) as db:
        db.attach("requests", requests)
        db.attach("engines", engines)
        db.create("summary/request_groups")
        statistics = db.rows("summary/totals")[0] | {"engines": db.rows("summary/engine_ranking")}
        statistics["metrics"] = {name: _named(row) for name, row in db.rows("summary/metrics")[0].items()}
    for counts in ("by_status", "by_tpot_category"):
        statistics[counts] = statistics[counts] or {}
    _atomic.write_json(output, statistics)


def _named(metric: _sql.Row) -> _sql.Row:
    values = metric.pop("percentiles") or [None] * len(_PERCENTILES)
    return metric | dict(zip(_PERCENTILES, values, strict=True))
