"""The catalog job, and the catalog as later jobs read it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from rollscope._base import atomic, layout, sql
from rollscope._base.errors import RollscopeError
from rollscope._base.problems import LOSSES, Problem, ProblemLog
from rollscope._catalog.placement import Placement, place
from rollscope._workflow import housekeeping, stamps
from rollscope._workflow.run import Run

_CAUSES_SHOWN = 3


@dataclass(frozen=True)
class Catalog:
    keys: list[str]  # in order, with UNPLACED last if there is any
    marked_times: dict[str, dict[str, float]]  # by key: rollout_s and train_step_s, where a log has them
    file_counts: dict[str, int]  # by source
    record_count: int
    marker_count: int
    problems: list[Problem]

    @staticmethod
    def read(path: str) -> "Catalog":
        return Catalog(**atomic.read_json(path))

    @property
    def iteration_keys(self) -> list[str]:
        return [key for key in self.keys if key != layout.UNPLACED]

    def expand(self, patterns: Iterable[str], with_unplaced: bool) -> list[str]:
        keys = self.keys if with_unplaced else self.iteration_keys
        return [pattern.format(key=key) for pattern in patterns for key in keys]


def write_catalog(run: Run, converted: Iterable[str], resources: sql.Resources) -> None:
    housekeeping.remove_earlier_conversions(run)
    batches = [atomic.read_json(path) for path in converted]
    problems = ProblemLog()
    problems.extend(run.problems)
    problems.extend(problem for batch in batches for problem in batch["problems"])
    parts = [part for batch in batches for part in batch["parts"]]
    if not parts:
        return _write_empty_catalog(run, problems)

    with sql.database(resources) as db:
        placement = place(db, parts)
        if not placement.digests:
            return _write_empty_catalog(run, problems)
        db.export("catalog/row_numbers", run.placement, "FORMAT parquet, ROW_GROUP_SIZE 2048")

    keys = sorted(placement.digests.keys() - {layout.UNPLACED}, key=layout.numbers_of)
    keys += [layout.UNPLACED] if layout.UNPLACED in placement.digests else []
    atomic.remove(Path(layout.COMBINED_TRACE))
    housekeeping.remove_other_iterations(set(keys))
    for key, digest in placement.digests.items():
        stamps.renew(layout.STAMP.format(key=key), digest | {"code": run.code_digest})

    catalog = Catalog(
        keys=keys,
        marked_times=_marked_times(placement),
        file_counts=run.file_counts,
        record_count=sum(batch["records"] for batch in batches),
        marker_count=placement.marker_count,
        problems=problems.rows(),
    )
    atomic.write_json(run.catalog, asdict(catalog))
    return None


def _write_empty_catalog(run: Run, problems: ProblemLog) -> None:
    """Prompts can be worked on before the first rollout. Sources that can't be read are still a fault."""
    if not run.prompt_files or any(row["kind"] in LOSSES for row in problems.rows()):
        raise _nothing_readable(run, problems)
    atomic.remove(Path(layout.COMBINED_TRACE))
    housekeeping.remove_other_iterations(())
    atomic.write_text(run.placement, "")
    atomic.write_json(run.catalog, asdict(Catalog([], {}, run.file_counts, 0, 0, problems.rows())))


def _marked_times(placement: Placement) -> dict[str, dict[str, float]]:
    times: dict[str, dict[str, float]] = {}
    for key, segment in placement.segments:
        for name, seconds in (("rollout_s", segment.rollout_s), ("train_step_s", segment.train_step_s)):
            if seconds is not None:
                times.setdefault(key, {}).setdefault(name, seconds)
    return times


def _nothing_readable(run: Run, problems: ProblemLog) -> RollscopeError:
    causes = [f"{row['file']}: {row['message']}" for row in problems.rows() if row["kind"] in LOSSES]
    if len(causes) > _CAUSES_SHOWN:
        causes[_CAUSES_SHOWN:] = [f"and {len(causes) - _CAUSES_SHOWN:,} more"]
    if not causes:
        names = sorted({piece.name for batch in run.batches.values() for piece in batch.pieces})
        causes = [f"Its {len(names):,} source file(s), such as {names[0]}, hold no record of one."]
    return RollscopeError("\n  ".join([f"no request could be read from {run.settings['run_dir']}.", *causes]))
