"""The join job: one iteration's records to its tables."""

from collections.abc import Mapping
from typing import Any

from rollscope._base import atomic, layout, parquet, sql
from rollscope._emit import enhanced_csv
from rollscope._join.problems import describe_problems
from rollscope._join.records import read_records
from rollscope._measure.charts import write_charts
from rollscope._measure.iteration import analyse

_CASES_THAT_REWRITE = ("has_repeated_steps", "needs_pairing", "has_rival_engine_ticks")


def join(key: str, placement: str, settings: Mapping[str, Any], resources: sql.Resources) -> None:
    with sql.database(resources, has_few_rows=True) as db:
        facts = _write_requests(db, key, placement, *layout.numbers_of(key))
        db.create("join/outcomes")
        timeline = db.arrow("join/timeline")
        db.store("timeline", timeline)
        parquet.write(timeline, layout.TIMELINE.format(key=key))
        facts["analysis"] = analyse(db, key, facts["tally"]["requests"], settings)
    atomic.write_json(layout.FACTS.format(key=key), facts)


def join_unplaced(placement: str, resources: sql.Resources) -> None:
    """Requests of no iteration are in the table and the CSV, and have no trace or analysis."""
    with sql.database(resources, has_few_rows=True) as db:
        facts = _write_requests(db, layout.UNPLACED, placement, None, None)
        write_charts(db, layout.UNPLACED, span=None)
    enhanced_csv.write_part(layout.UNPLACED)
    atomic.write_json(layout.FACTS.format(key=layout.UNPLACED), facts)


def _write_requests(
    db: sql.Database, key: str, placement: str, iteration: int | None, attempt: int | None
) -> dict[str, Any]:
    oddities = _join_records(db, key, placement)
    clocks = db.rows("join/clock_offsets")
    for clock in clocks:
        if clock["offset_s"]:
            db.execute("join/set_clock_offset", engine=clock["engine"], offset_s=clock["offset_s"])

    measured = db.arrow("join/measured", iteration=iteration, attempt=attempt)
    db.register("measured", measured)
    published = measured.select(range(measured.column_names.index("request_no")))
    parquet.write(published, layout.REQUESTS.format(key=key))
    problems = db.rows("join/problems")
    if oddities["has_odd_records"]:
        problems += db.rows("join/record_problems")
    others = {name: oddities[name] for name in ("never_sent_records", "outcome_records")}
    return {
        "key": key,
        "tally": db.rows("join/tally")[0] | others,
        "problems": describe_problems(key, problems, clocks),
        "clock_offsets_s": {clock["engine"]: clock["offset_s"] for clock in clocks},
    }


def _join_records(db: sql.Database, key: str, placement: str) -> sql.Row:
    """Make the table `joined`. The rarer cases first rewrite `records`, so that one GROUP BY serves all."""
    records = read_records(db, key, placement)
    db.register("records", records)
    oddities = db.rows("join/oddities")[0]
    zone_shifts = atomic.read_json(layout.ITERATION_WORK.format(key=key) + "/stamp.json")["zone_shifts"]
    if zone_shifts or any(oddities[case] for case in _CASES_THAT_REWRITE):
        db.store("records", records)
    for zone_shift in zone_shifts:
        db.execute("join/shift_zones", **zone_shift)
    if oddities["has_repeated_steps"]:
        db.execute("join/number_sends")
    if oddities["needs_pairing"]:
        for step in ("agent_sends", "engine_aliases", "engine_requests", "pairs"):
            db.create(f"join/{step}")
        db.execute("join/replace_engine_records")
    if oddities["has_rival_engine_ticks"]:
        db.execute("join/drop_rival_ticks")

    db.create("join/joined")
    db.execute("join/name_engines")
    if oddities["has_totals"]:
        db.execute("join/estimate_ticks")
    return oddities
