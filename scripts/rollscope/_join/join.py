"""The join job: one iteration's records to its tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rollscope import _atomic, _layout, _sql
from rollscope._analyse.iteration import analyse
from rollscope._emit import enhanced_csv
from rollscope._join.problems import describe_problems


def join(key: str, placement: str, settings: Mapping[str, Any], allowance: _sql.Allowance) -> None:
    with _sql.database(allowance) as db:
        facts = _write_requests(db, key, placement, *_layout.numbers_of(key))
        db.create("join/outcomes")
        db.create("join/timeline")
        db.save("timeline", _layout.TIMELINE.format(key=key))
        facts["analysis"] = analyse(db, key, settings)
    _atomic.write_json(_layout.FACTS.format(key=key), facts)


def join_unplaced(placement: str, allowance: _sql.Allowance) -> None:
    """Requests of no iteration are in the table and the CSV, and have no trace or analysis."""
    with _sql.database(allowance) as db:
        facts = _write_requests(db, _layout.UNPLACED, placement, None, None)
        enhanced_csv.write_part(db, _layout.UNPLACED)
    _atomic.write_json(_layout.FACTS.format(key=_layout.UNPLACED), facts)


def _write_requests(
    db: _sql.Database, key: str, placement: str, iteration: int | None, attempt: int | None
) -> dict[str, Any]:
    parts = db.arrow("join/row_numbers", placement=placement, key=key)
    db.store(
        "records", pa.concat_tables(map(_read_rows, parts["path"].to_pylist(), parts["rows"].to_numpy()))
    )
    for zone_shift in _atomic.read_json(_layout.STAMP.format(key=key))["zone_shifts"]:
        db.execute("join/shift_zones", **zone_shift)

    db.create("join/agent_requests")
    db.execute("join/estimate_ticks")
    for step in ("engine_aliases", "engine_requests", "pairs", "joined", "clock_offsets", "measured"):
        db.create(f"join/{step}")
    db.export("join/requests", _layout.REQUESTS.format(key=key), iteration=iteration, attempt=attempt)

    clocks = db.table("clock_offsets")
    return {
        "key": key,
        "tally": db.rows("join/tally")[0],
        "problems": describe_problems(key, db.rows("join/problems"), clocks),
        "clock_offsets_s": {clock["engine"]: clock["offset_s"] for clock in clocks},
    }


def _read_rows(path: str, rows: np.ndarray[Any, Any]) -> pa.Table:
    """The given rows, in rising order, reading only the row groups from the first to the last."""
    with pq.ParquetFile(path) as part:
        ends = np.cumsum([part.metadata.row_group(group).num_rows for group in range(part.num_row_groups)])
        first, last = np.searchsorted(ends, rows[[0, -1]], side="right")
        table = part.read_row_groups(range(first, last + 1), use_threads=False)
    return table.take(rows - (ends[first - 1] if first else 0))
