"""The prompt_table job: every file's strings to one row per distinct text."""

from collections.abc import Iterable

from rollscope._base import atomic, sql
from rollscope._base.errors import RollscopeError
from rollscope._base.problems import ProblemLog
from rollscope._prompts.text import Cleaner
from rollscope._workflow.run import Run

# Prompts can be long, and a row group is held in memory whole.
_SMALL_GROUPS = "FORMAT parquet, ROW_GROUP_SIZE 2048"


def write_table(
    run: Run,
    strings_paths: Iterable[str],
    problems_paths: Iterable[str],
    table_path: str,
    facts_path: str,
    resources: sql.Resources,
) -> None:
    """Write the table, then its counts and problems."""
    if not run.prompt_files:
        raise RollscopeError("the prompt table needs the setting prompts: a glob of JSONL files.")
    problems = ProblemLog()
    problems.extend(problem for path in problems_paths for problem in atomic.read_json(path))
    null_prompt = run.settings["null_prompt"]
    if null_prompt is not None:
        null_prompt = Cleaner(run.settings["prompt_remove_patterns"])(null_prompt)

    with sql.database(resources) as db:
        db.attach("strings", strings_paths)
        db.create("prompts/text_counts")
        (counts,) = db.rows("prompts/counts")
        if not counts["strings"]:
            raise _nothing_readable(run, problems)
        db.export("prompts/prompts", table_path, _SMALL_GROUPS, null_prompt=null_prompt)
    facts = {"summary": {"files": len(run.prompt_files), **counts}, "problems": problems.rows()}
    atomic.write_json(facts_path, facts)


def _nothing_readable(run: Run, problems: ProblemLog) -> RollscopeError:
    causes = [f"{problem['file']}: {problem['message']}" for problem in problems.rows()]
    causes += [f"{file.name} is empty." for file in run.prompt_files.values()]
    return RollscopeError(f"prompts: no prompt could be read. {causes[0]}")
