"""The catalog: which iterations a run has, and a digest of each one's records."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from rollscope._base import atomic, layout, sql
from rollscope._base.conversion import Conversion
from rollscope._base.problems import Problem, ProblemLog
from rollscope._catalog.placement import Placement, place


class Catalog(msgspec.Struct):
    # By key, in order, with any unplaced last: the rows of catalog/digests.sql, and `is_numbered`.
    iterations: dict[str, dict[str, Any]]
    marks: dict[str, dict[str, Any]]  # by key: what markers and pauses say of an iteration
    file_counts: dict[str, int]  # by source
    record_count: int
    marker_count: int
    problems: list[Problem]

    @staticmethod
    def read(path: str) -> "Catalog":
        return Catalog(**atomic.read_json(path))

    @property
    def keys(self) -> list[str]:
        return list(self.iterations)

    @property
    def iteration_keys(self) -> list[str]:
        return [key for key in self.iterations if not layout.is_unplaced(key)]

    def paths(self, pattern: str) -> list[str]:
        return [pattern.format(key=key) for key in self.iterations]


def make_catalog(
    conversions: Sequence[Conversion],
    file_counts: dict[str, int],
    search_problems: Iterable[Problem],
    placement_path: str,
    resources: sql.Resources,
) -> Catalog:
    """Also writes the placement: which rows of which converted part each iteration has."""
    problems = ProblemLog()
    problems.extend([*search_problems, *(problem for each in conversions for problem in each.problems)])
    if any(each.parts for each in conversions):
        with sql.database(resources) as db:
            placement = place(db, conversions, placement_path)
    else:
        placement = Placement({}, [])
        atomic.write_text(placement_path, "")
    return Catalog(
        iterations={
            key: placement.iterations[key] for key in sorted(placement.iterations, key=layout.order_of)
        },
        marks=_marks(placement),
        file_counts=file_counts,
        record_count=sum(each.record_count for each in conversions),
        marker_count=sum(len(each.markers) for each in conversions),
        problems=problems.rows(),
    )


def _marks(placement: Placement) -> dict[str, dict[str, Any]]:
    marks = {
        key: {"is_numbered": row["is_numbered"], "between_rollouts_s": placement.between_rollouts_s}
        for key, row in placement.iterations.items()
    }
    for key, segment in placement.segments:
        for name, seconds in (("rollout_s", segment.rollout_s), ("train_step_s", segment.train_step_s)):
            if seconds is not None:
                marks.setdefault(key, {}).setdefault(name, seconds)
    return marks
