"""The diagnose job. The rules are in workflow/sql/diagnose; this runs them and shapes their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec
import pyarrow as pa

from rollscope._base import atomic, layout, pipeline_files, sql
from rollscope._base.sql import Database, Row
from rollscope._diagnose import shards
from rollscope._diagnose.modelling import unfit_for_replay
from rollscope._diagnose.what_to_change import Replays, what_to_change

# In this order, since each may read those before it.
_TABLES = (
    *("diagnose/rollouts", "diagnose/engine_verdicts", "diagnose/fleets"),
    *("diagnose/engine_delays", "diagnose/capped_iterations"),
)
# Kinds of diagnose/missing.sql under which a finding rests on part of the rollout, and says so.
_DOUBTS = (
    "trajectories",
    "joined_engine_records",
    "some_engine_records",
    "some_reply_lengths",
    "some_tool_times",
    "rollout_limits",
    "iteration_numbers",
    "end_of_iteration",
)
_WHAT_IFS = pa.schema(
    dict.fromkeys(("key", "change", "subject", "method"), pa.string()) | {"duration_s": pa.float64()}
)
_REPLAYS = pa.schema(dict.fromkeys(("key", "change", "subject"), pa.string()) | {"saved_share": pa.float64()})
_MARKED = pa.schema(
    {"key": pa.string(), "is_numbered": pa.bool_()}
    | dict.fromkeys(("rollout_s", "train_step_s", "between_rollouts_s"), pa.float64())
)
# Ticks have microseconds, and further digits are noise.
_read_rounded = msgspec.json.Decoder(float_hook=lambda digits: round(float(digits), 6) + 0.0).decode


def settings_used() -> list[str]:
    files = [*_TABLES, *_files_in("what_ifs"), *_files_in("findings")]
    return sorted({name for file in files for name in sql.parameters(file)})


def write_diagnosis(
    folders: Sequence[str],
    replays: Replays,
    marks: Mapping[str, Row],
    settings: Row,
    verdicts_path: str,
    iterations_path: str,
    resources: sql.Resources,
) -> None:
    """The verdicts are the diagnosis in summary.json, without words."""
    with sql.database(replace(resources, threads=1)) as db:
        shards.attach_tables(db, folders)
        marked = [{**each, "key": key} for key, each in marks.items()]
        db.register("marked", pa.Table.from_pylist(marked, _MARKED))
        for file in _TABLES:
            db.create(file, **_thresholds(file, settings))
        what_ifs = (db.arrow(file, **_thresholds(file, settings)) for file in _files_in("what_ifs"))
        db.register("what_ifs", pa.concat_tables(each.cast(_WHAT_IFS) for each in what_ifs))
        unfit = unfit_for_replay(db.rows("diagnose/replay_conditions"))
        repairs = [each for each in replays.repairs if each["key"] not in unfit]
        db.register("replays", pa.Table.from_pylist(repairs, _REPLAYS))
        for table in ("priced", "savings", "subject_savings", "engine_costs", "iterations"):
            db.create(f"diagnose/{table}")
        db.save("iterations", iterations_path)
        iterations = [_read_rounded(row["entry"]) for row in db.rows("diagnose/details")]
        findings = _findings(db, settings)
        missing = [{"kind": row["kind"], **_covered(row["keys"])} for row in db.rows("diagnose/missing")]
    for finding in findings:
        finding["doubts"] = [
            each["kind"]
            for each in missing
            if each["kind"] in _DOUBTS and not set(each["keys"]).isdisjoint(finding["keys"])
        ]
    verdicts = {"iterations": iterations, "findings": findings, "missing": missing}
    atomic.write_json(verdicts_path, verdicts | {"what_to_change": what_to_change(replays, unfit)})


def _files_in(folder: str) -> list[str]:
    paths = sorted((pipeline_files.SQL / "diagnose" / folder).glob("[!.]*.sql"))
    return [f"diagnose/{folder}/{path.stem}" for path in paths]


def _thresholds(file: str, settings: Row) -> Row:
    return {name: settings[name] for name in sql.parameters(file)}


def _findings(db: Database, settings: Row) -> list[Row]:
    """The costliest first."""
    findings = [
        _finding(file.rpartition("/")[2], **_read_rounded(msgspec.json.encode(row)))
        for file in _files_in("findings")
        for row in db.rows(file, **_thresholds(file, settings))
    ]
    findings.sort(
        key=lambda each: (-(each["cost_s"] or 0), each["evidence"]["tie_break"], each["subject"] or "")
    )
    for finding in findings:
        del finding["evidence"]["tie_break"]
    return findings


def _finding(
    kind: str,
    /,
    subject: str | None,
    keys: list[str],
    cost_s: float | None,
    cost_method: str = "subtraction",
    **evidence: object,
) -> Row:
    return {
        "kind": kind,
        "subject": subject,
        **_covered(keys),
        "cost_s": cost_s,
        "cost_method": cost_method,
        "evidence": evidence,
    }


def _covered(keys: list[str]) -> Row:
    """`keys` tells the attempts of one iteration number apart, as the names of the traces do."""
    return {"iterations": sorted({layout.numbers_of(key)[0] for key in keys}), "keys": keys}
