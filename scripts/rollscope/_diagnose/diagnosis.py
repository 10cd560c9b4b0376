"""The diagnose job. The rules are in workflow/sql/diagnose; this runs them and shapes their rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import msgspec
import pyarrow as pa

from rollscope._base import atomic, layout, pipeline_files, sql
from rollscope._base.sql import Database, Row
from rollscope._diagnose import shards

MarkedTimes = Mapping[str, Mapping[str, float]]

# In this order, since each may read those before it.
_VERDICTS = (
    "diagnose/engine_verdicts",
    "diagnose/fleets",
    "diagnose/engine_delays",
    "diagnose/capped_iterations",
)
# The columns of the table `iterations` that summary.json nests.
_NESTED = {"critical_path_s": "critical_(.+)_s", "phases_s": "mean_(.+)_s", "what_if_s": "what_if_(.+)_s"}
# Ticks have microseconds, and further digits are noise.
_read_rounded = msgspec.json.Decoder(float_hook=lambda digits: round(float(digits), 6) + 0.0).decode


def settings_used() -> list[str]:
    files = [*_VERDICTS, *_files_in("what_ifs").values(), *_files_in("findings").values()]
    return sorted({name for file in files for name in sql.parameters(file)})


def write_diagnosis(
    folders: Sequence[str],
    marked_times: MarkedTimes,
    settings: Mapping[str, Any],
    verdicts_path: str,
    iterations_path: str,
    resources: sql.Resources,
) -> None:
    with sql.database(replace(resources, threads=1)) as db:
        shards.attach_tables(db, folders)
        diagnosis = diagnose(db, marked_times, settings)
        db.save("iterations", iterations_path)
    atomic.write_json(verdicts_path, diagnosis)


def diagnose(db: Database, marked_times: MarkedTimes, settings: Mapping[str, Any]) -> Row:
    """`iterations`, `findings` and `missing` of summary.json, without words, from the shards' tables."""

    def thresholds(file: str) -> Row:
        return {name: settings[name] for name in sql.parameters(file)}

    times = {
        name: [each.get(name) for each in marked_times.values()] for name in ("rollout_s", "train_step_s")
    }
    db.create("diagnose/rollouts", keys=list(marked_times), **times)
    for file in _VERDICTS:
        db.create(file, **thresholds(file))
    what_ifs = (db.arrow(file, **thresholds(file)) for file in _files_in("what_ifs").values())
    db.register("what_ifs", pa.concat_tables(what_ifs))
    db.create("diagnose/savings")
    db.create("diagnose/iterations")
    findings = [
        _finding(kind, row)
        for kind, file in _files_in("findings").items()
        for row in db.rows(file, **thresholds(file))
    ]
    if db.rows("diagnose/is_unnumbered")[0]["is_unnumbered"]:
        findings = [finding | {"cost_s": None} for finding in findings]
    return {
        "iterations": [
            _nested(_read_rounded(row["figures"])) | _read_rounded(row["lists"])
            for row in db.rows("diagnose/details")
        ],
        "findings": _costliest_first(_read_rounded(msgspec.json.encode(findings))),
        "missing": [{"kind": row["kind"], **_covered(row["keys"])} for row in db.rows("diagnose/missing")],
    }


def _files_in(folder: str) -> dict[str, str]:
    paths = sorted((pipeline_files.SQL / "diagnose" / folder).glob("[!.]*.sql"))
    return {path.stem: f"diagnose/{folder}/{path.stem}" for path in paths}


def _finding(kind: str, row: Row) -> Row:
    subject, keys, cost_s = row.pop("subject"), row.pop("keys"), row.pop("cost_s")
    return {"kind": kind, "subject": subject, **_covered(keys), "cost_s": cost_s, "evidence": row}


def _covered(keys: list[str]) -> Row:
    """`keys` tells the attempts of one iteration number apart, as the names of the traces do."""
    return {"iterations": sorted({layout.numbers_of(key)[0] for key in keys}), "keys": keys}


def _costliest_first(findings: list[Row]) -> list[Row]:
    findings.sort(
        key=lambda each: (-(each["cost_s"] or 0), each["evidence"]["tie_break"], each["subject"] or "")
    )
    for finding in findings:
        del finding["evidence"]["tie_break"]
    return findings


def _nested(figures: Row) -> Row:
    for name, columns in _columns_to_nest(tuple(figures)).items():
        figures[name] = {field: figures.pop(column) for field, column in columns.items()}
    has_trajectories = figures["critical_app_id"] is not None
    return figures if has_trajectories else figures | {"critical_path_s": None, "phases_s": None}


@cache
def _columns_to_nest(columns: tuple[str, ...]) -> dict[str, dict[str, str]]:
    return {
        name: {match[1]: column for column in columns if (match := re.fullmatch(pattern, column))}
        for name, pattern in _NESTED.items()
    }
