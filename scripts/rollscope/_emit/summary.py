"""summary.json and problems.csv."""

import csv
from collections import Counter
from collections.abc import Iterable
from typing import Any

from rollscope._base import atomic, layout
from rollscope._base.problems import SKIPPED_RECORDS, Problem, ProblemLog
from rollscope._base.words import Fields, say
from rollscope._catalog.catalog import Catalog
from rollscope._diagnose.matching import matching_problems
from rollscope._emit.cells import as_cell
from rollscope._emit.diagnosis_words import Description, describe, describe_missing

FORMAT_VERSION = 1


def write_summary(
    catalog: Catalog,
    figure_paths: Iterable[str],
    prompt_paths: Iterable[str],
    summary_path: str,
    problems_path: str,
    language: str,
) -> None:
    """`figure_paths` are the statistics and the verdicts, which a run that has only prompts lacks."""
    summary = {
        "sources": catalog.file_counts,
        "requests": {"total": 0, "by_status": {}},
        "metrics": {},
        "problems": catalog.problems,
        "iterations": [],
        "findings": [],
    }
    if catalog.iterations:
        summary = _of_requests(catalog, *map(atomic.read_json, figure_paths))
    _publish(summary, prompt_paths, summary_path, problems_path, language)


def _of_requests(catalog: Catalog, statistics: Fields, verdicts: Fields) -> dict[str, Any]:
    joins = {each["key"]: each for each in map(atomic.read_json, catalog.paths(layout.TALLY))}
    tallies = {key: each["tally"] for key, each in joins.items()}
    totals: Counter[str] = Counter()
    for tally in tallies.values():
        totals.update({name: count for name, count in tally.items() if isinstance(count, int)})
    problems = [*catalog.problems, *(problem for each in joins.values() for problem in each["problems"])]
    problems += matching_problems(tallies)
    skipped = sum(problem["count"] for problem in problems if problem["kind"] in SKIPPED_RECORDS)
    for each in verdicts["iterations"]:
        each["clock_offsets_s"] = joins[layout.key_of(each["iteration"], each["attempt"])]["clock_offsets_s"]

    return {
        "sources": catalog.file_counts,
        # `read` is counted by the readers and the rest by the join, so a lost record would show.
        "records": {
            "read": catalog.record_count + skipped,
            "requests": totals["requests"],
            "merged": totals["request_records"] - totals["requests"],
            "markers_and_outcomes": catalog.marker_count + totals["outcome_records"],
            "listed": skipped + totals["never_sent_records"],
        },
        "requests": {
            "total": totals["requests"],
            "by_status": statistics["by_status"],
            "with_engine_record": totals["requests"] - totals["agent_only"],
            "engine_only": totals["engine_only"],
            "client_timed": totals["client_timed"],
            "unplaced": tallies.get(layout.UNPLACED, {}).get("requests", 0),
        },
        "metrics": statistics["metrics"],
        "problems": problems,
        "iterations": verdicts["iterations"],
        "findings": [_with_message(each, describe(each, "en")) for each in verdicts["findings"]],
        "missing": [_with_message(each, describe_missing(each, "en")) for each in verdicts["missing"]],
    }


def _publish(
    summary: Fields, prompt_paths: Iterable[str], summary_path: str, problems_path: str, language: str
) -> None:
    """Add the prompts' part. The rows under `problems` go to problems.csv, and their counts stay."""
    counts: Counter[str] = Counter()
    published = {"format_version": FORMAT_VERSION, **summary}
    log = ProblemLog()
    log.extend(summary["problems"])
    for part in map(atomic.read_json, prompt_paths):
        log.extend(part["problems"])
        published.setdefault("prompts", {}).update(part["summary"])
    with (
        atomic.replacing(problems_path) as partial,
        partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.DictWriter(file, Problem.__annotations__)
        writer.writeheader()
        for problem in log.rows():
            counts[problem["kind"]] += problem["count"]
            worded = {**problem, "message": say(problem["message"], language)}
            writer.writerow({column: as_cell(value) for column, value in worded.items()})
    atomic.write_json(summary_path, published | {"problems": dict(counts)}, indent=1)


def _with_message(row: Fields, words: Description) -> Fields:
    return {**row, "message": f"{words.title}. {words.evidence} {words.advice}"}
