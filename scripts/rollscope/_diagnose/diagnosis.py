"""The diagnose job. The rules are in workflow/sql/diagnose; this runs them and shapes their rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rollscope._base import atomic, layout, sql
from rollscope._base.sql import Database, Row
from rollscope._catalog.catalog import Catalog
from rollscope._measure.measures import read_measures

# Each kind has a file in workflow/sql/diagnose/findings, which takes these settings.
_KINDS = {
    "slow_engine": (),
    "load_imbalance": (),
    "queue_bound": ("queue_bound_share",),
    "env_bound": ("env_bound_share",),
    "router_wait": ("router_wait_share",),
    "preemption": ("preemption_share",),
    "cache_miss_on_switch": ("cache_miss_ratio",),
    "length_cap": (),
    "regression": (),
    "long_tail": ("long_tail_waiting_share",),
}
_STEPS = {
    "verdicts": ("slow_engine_ratio", "load_imbalance_ratio"),
    "savings": (),
    "capped": ("length_cap_share",),
    "regressions": ("regression_ratio",),
    "iterations": (),
}
SETTINGS = tuple(name for names in (_STEPS | _KINDS).values() for name in names)

PHASES = ("before_start", "route", "queue", "prefill", "decode", "llm_unsplit", "env", "other")
WHAT_IFS = ("no_queue", "no_env", "env_capped_at_p95", "no_slow_engine", "first_90_percent")


def write_diagnosis(
    catalog: str, measures: Sequence[str], settings: Mapping[str, Any], resources: sql.Resources
) -> None:
    marked = Catalog.read(catalog).marked_times
    with sql.database(replace(resources, threads=1)) as db:
        db.register("measures", read_measures(measures))
        diagnosis = diagnose(db, marked, settings)
        db.save("iterations", layout.ITERATIONS)
    atomic.write_json(layout.VERDICTS, diagnosis)


def diagnose(db: Database, marked: Mapping[str, Mapping[str, float]], settings: Mapping[str, Any]) -> Row:
    """`iterations`, `findings` and `missing` of summary.json, without words, from the table `measures`."""
    times = {name: [each.get(name) for each in marked.values()] for name in ("rollout_s", "train_step_s")}
    db.create("diagnose/rollouts", keys=list(marked), **times)
    for step, names in _STEPS.items():
        db.create(f"diagnose/{step}", **{name: settings[name] for name in names})
    findings = [
        _finding(kind, row)
        for kind, names in _KINDS.items()
        for row in db.rows(f"diagnose/findings/{kind}", **{name: settings[name] for name in names})
    ]
    if db.rows("diagnose/is_unnumbered")[0]["is_unnumbered"]:
        findings = [finding | {"cost_s": None} for finding in findings]
    iterations = zip(db.table("iterations"), db.rows("diagnose/details"), strict=True)
    return {
        "iterations": [_rounded(_nested(row) | details) for row, details in iterations],
        "findings": sorted(_rounded(findings), key=_rank),
        "missing": [{"kind": row["kind"], **_covered(row["keys"])} for row in db.rows("diagnose/missing")],
    }


def _finding(kind: str, row: Row) -> Row:
    subject, keys, cost_s = row.pop("subject"), row.pop("keys"), row.pop("cost_s")
    return {"kind": kind, "subject": subject, **_covered(keys), "cost_s": cost_s, "evidence": row}


def _covered(keys: list[str]) -> Row:
    """`keys` tells the attempts of one iteration number apart, as the names of the traces do."""
    return {"iterations": sorted({layout.numbers_of(key)[0] for key in keys}), "keys": keys}


def _rank(finding: Row) -> tuple[float, int, str]:
    return -(finding["cost_s"] or 0), list(_KINDS).index(finding["kind"]), finding["subject"] or ""


def _nested(row: Row) -> Row:
    def gathered(prefix: str, names: Iterable[str]) -> Row:
        return {name: row.pop(f"{prefix}_{name}_s") for name in names}

    critical, means, what_ifs = (
        gathered("critical", PHASES),
        gathered("mean", PHASES),
        gathered("what_if", WHAT_IFS),
    )
    has_trajectories = row["critical_app_id"] is not None
    return row | {
        "critical_path_s": critical if has_trajectories else None,
        "phases_s": means if has_trajectories else None,
        "what_if_s": what_ifs,
    }


def _rounded(value: Any) -> Any:
    """Ticks have microseconds, and further digits are noise."""
    if isinstance(value, dict):
        return {name: _rounded(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return round(value, 6) + 0.0 if isinstance(value, float) else value
