"""Place every converted record in an iteration."""

from dataclasses import asdict, dataclass

import pyarrow as pa

from rollscope._base import layout
from rollscope._base.sql import Database, Row
from rollscope._catalog.attempts import Episode, iteration_keys
from rollscope._catalog.segments import Segment, log_segments

_SEGMENTS = pa.schema(
    [("file", pa.string()), *((name, pa.int64()) for name in ("start", "stop", "iteration"))]
)


@dataclass(frozen=True)
class Placement:
    digests: dict[str, Row]  # by key
    segments: list[tuple[str, Segment]]  # each with the key of its iteration
    marker_count: int


def place(db: Database, parts: list[str]) -> Placement:
    """Leaves the table `placement` in `db`."""
    db.set_variable("parts", parts)
    db.view("catalog/records")
    markers = db.rows("catalog/markers")
    segments = log_segments(markers)
    db.store("segments", pa.Table.from_pylist([asdict(segment) for segment in segments], _SEGMENTS))
    db.create("catalog/segment_blocks")
    db.create("catalog/zone_shifts")
    db.view("catalog/stated")
    db.create("catalog/claims")

    episodes = [Episode(**row) for row in db.rows("catalog/episodes")]
    keys = iteration_keys(episodes)
    if keys:
        db.store("episode_keys", pa.table({"episode_no": list(keys), "key": list(keys.values())}))
        db.create("catalog/anchors")
        db.create("join/engine_aliases")
        db.view("catalog/followers")
    db.view("catalog/placed" if keys else "catalog/unnumbered/placed")
    db.create("catalog/placement")
    if db.rows("catalog/any_outsider"):  # they cost two more passes over the run
        db.create("catalog/outsiders")
        db.create("catalog/strays", unplaced=layout.UNPLACED)
        db.execute("catalog/place_outsiders")

    segment_keys = {(e.file, e.start): keys[e.episode_no] for e in episodes if e.episode_no in keys}
    return Placement(
        digests={row.pop("key"): row for row in db.rows("catalog/digests")},
        segments=[(segment_keys[s.file, s.start], s) for s in segments if (s.file, s.start) in segment_keys],
        marker_count=len(markers),
    )
