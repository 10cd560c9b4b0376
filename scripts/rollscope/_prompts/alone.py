"""The prompts_alone job: the summary of a run that has prompts, and no request yet."""

from collections import Counter
from pathlib import Path

from rollscope._base import atomic, layout
from rollscope._base.problems import ProblemLog
from rollscope._catalog.catalog import Catalog
from rollscope._summary.summary import FORMAT_VERSION, write_problems


def summarise_alone(catalog_path: str, facts_path: str) -> None:
    catalog, facts = Catalog.read(catalog_path), atomic.read_json(facts_path)
    log = ProblemLog()
    log.extend([*catalog.problems, *facts["problems"]])
    problem_counts: Counter[str] = Counter()
    for problem in log.rows():
        problem_counts[problem["kind"]] += problem["count"]

    # What is there tells of sources that have gone.
    for name in (*layout.RUN_OUTPUTS, layout.PROMPT_COSTS):
        atomic.remove(Path(name))
    write_problems(log.rows(), layout.PROBLEMS)
    summary = {
        "format_version": FORMAT_VERSION,
        "sources": catalog.file_counts,
        "requests": {"total": 0, "by_status": {}},
        "metrics": {},
        "problems": dict(problem_counts),
        "iterations": [],
        "findings": [],
        "prompts": facts["summary"],
    }
    atomic.write_json(layout.SUMMARY, summary, indent=1)
