"""The prompts' share of the plan, and the job that makes their table."""

import math
from collections.abc import Mapping
from pathlib import Path

from rollscope._base import atomic, layout, sql
from rollscope._base.errors import RollscopeError
from rollscope._base.problems import ProblemLog
from rollscope._base.words import say
from rollscope._prompts.convert import convert
from rollscope._prompts.text import Cleaner
from rollscope._workflow.batches import unzipped_size
from rollscope._workflow.digests import digest
from rollscope._workflow.housekeeping import remove_outputs
from rollscope._workflow.jobs import check_not_stopping
from rollscope._workflow.plan import Plan
from rollscope._workflow.resources import BASE_MEMORY_MB
from rollscope._workflow.start import plain_errors

# Prompts can be long, and a row group is held in memory whole.
_SMALL_GROUPS = "FORMAT parquet, ROW_GROUP_SIZE 2048"


class PromptPlan:
    def __init__(self, plan: Plan) -> None:
        self.settings = plan.settings
        with plain_errors():
            self._clean = Cleaner(self.settings["prompt_remove_patterns"])
        basis = (self.settings["prompt_field"], self._clean.patterns, plan.run.code["prompts"])
        # By a digest of all that a file's strings depend on.
        self.files = {digest(file, basis): file for file in plan.run.prompt_files}
        self.counts = layout.PROMPT_COUNTS.format(digest=digest([*self.files], self.settings["null_prompt"]))
        self.table = [layout.PROMPTS, self.counts] if self.files else []
        self.costs = [layout.PROMPT_COSTS, layout.PROMPT_RANKING] if self.files else []

    def resources(self, besides: Mapping[str, int] | None = None) -> dict[str, int]:
        size_mb = sum(map(unzipped_size, self.files.values())) >> 20
        own = {
            "mem_mb": BASE_MEMORY_MB + 400 + min(4 * size_mb, 16_000),
            "runtime": 5 + math.ceil(size_mb / 100),
        }
        return {name: amount + (besides or {}).get(name, 0) for name, amount in own.items()}

    def remove_stale(self) -> None:
        """The tensors were costly, and are never deleted."""
        current = {*self.files, Path(self.counts).stem}
        for path in [path for path in Path(layout.PROMPT_WORK).glob("*/*") if path.stem not in current]:
            atomic.remove(path)
        if not self.files:
            atomic.remove(Path(layout.PROMPT_WORK))
            remove_outputs([layout.PROMPTS, layout.PROMPT_COSTS])

    def write_table(self, table: str, counts_path: str, resources: sql.Resources, under: str = ".") -> None:
        """One row per distinct text, and then the counts and problems. Files converted before are kept."""
        if not self.files:
            raise RollscopeError("the prompt table needs the setting prompts: a glob of JSONL files.")
        problems = ProblemLog()
        strings = [Path(under, layout.PROMPT_STRINGS.format(file=name)) for name in self.files]
        for file, path in zip(self.files.values(), strings, strict=True):
            if not (path.exists() and path.with_suffix(".json").exists()):
                check_not_stopping()
                convert(file, self.settings, str(path), str(path.with_suffix(".json")))
            problems.extend(atomic.read_json(path.with_suffix(".json")))

        null_prompt = self.settings["null_prompt"]
        with sql.database(resources) as db:
            db.attach("strings", strings)
            db.create("prompts/text_counts")
            (counts,) = db.rows("prompts/counts")
            if not counts["strings"]:
                causes = [f"{problem['file']}: {say(problem['message'])}" for problem in problems.rows()]
                causes += [f"{file.name} is empty." for file in self.files.values()]
                raise RollscopeError(f"prompts: no prompt could be read. {causes[0]}")
            db.export(
                "prompts/prompts", table, _SMALL_GROUPS, null_prompt=null_prompt and self._clean(null_prompt)
            )
        atomic.write_json(
            counts_path, {"summary": {"files": len(self.files), **counts}, "problems": problems.rows()}
        )
