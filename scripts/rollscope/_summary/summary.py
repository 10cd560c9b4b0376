"""The summary job: summary.json and problems.csv."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from rollscope._base import atomic, layout
from rollscope._base.problems import SKIPPED_RECORDS, Problem, ProblemLog
from rollscope._base.sql import Row
from rollscope._base.words import say
from rollscope._catalog.catalog import Catalog
from rollscope._emit.cells import as_cell
from rollscope._emit.diagnosis_words import Description, describe, describe_missing
from rollscope._summary.matching import matching_problems

FORMAT_VERSION = 1


def write_summary(
    catalog_path: str,
    facts_paths: Iterable[str],
    statistics_path: str,
    verdicts_path: str,
    prompt_paths: Iterable[str],
    summary_path: str,
    problems_path: str,
) -> None:
    catalog = Catalog.read(catalog_path)
    statistics = atomic.read_json(statistics_path)
    verdicts = atomic.read_json(verdicts_path)
    log = ProblemLog()
    log.extend(catalog.problems)
    tallies: dict[str, Row] = {}
    clock_offsets: dict[str, Row] = {}
    for facts in map(atomic.read_json, facts_paths):
        log.extend(facts["problems"])
        tallies[facts["key"]] = facts["tally"]
        clock_offsets[facts["key"]] = facts["clock_offsets_s"]
    log.extend(matching_problems(tallies))
    skipped = sum(problem["count"] for problem in log.rows() if problem["kind"] in SKIPPED_RECORDS)
    prompts: dict[str, Any] = {}
    for facts in map(atomic.read_json, prompt_paths):
        log.extend(facts["problems"])
        prompts |= facts["summary"]
    problems = log.rows()

    problem_counts: Counter[str] = Counter()
    for problem in problems:
        problem_counts[problem["kind"]] += problem["count"]
    totals: Counter[str] = Counter()
    for tally in tallies.values():
        totals.update({name: count for name, count in tally.items() if isinstance(count, int)})

    summary: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "sources": catalog.file_counts,
        "records": _reconciliation(catalog, totals, skipped),
        "requests": {
            "total": totals["requests"],
            "by_status": statistics["by_status"],
            "with_engine_record": totals["requests"] - totals["agent_only"],
            "engine_only": totals["engine_only"],
            "client_timed": totals["client_timed"],
            "unplaced": problem_counts["unplaced"],
        },
        "metrics": statistics["metrics"],
        "problems": dict(problem_counts),
        "iterations": [
            each | {"clock_offsets_s": clock_offsets[layout.key_of(each["iteration"], each["attempt"])]}
            for each in verdicts["iterations"]
        ],
        "findings": [_with_message(each, describe(each, "en")) for each in verdicts["findings"]],
        "missing": [_with_message(each, describe_missing(each, "en")) for each in verdicts["missing"]],
    }
    if prompts:
        summary["prompts"] = prompts
    write_problems(problems, problems_path)
    atomic.write_json(summary_path, summary, indent=1)


def _with_message(row: Row, words: Description) -> Row:
    return row | {"message": f"{words.title}. {words.evidence} {words.advice}"}


def _reconciliation(catalog: Catalog, totals: Counter[str], skipped: int) -> dict[str, int]:
    """`read` is counted by the readers and the rest by the join, so a lost record would show."""
    return {
        "read": catalog.record_count + skipped,
        "requests": totals["requests"],
        "merged": totals["request_records"] - totals["requests"],
        "markers_and_outcomes": catalog.marker_count + totals["outcome_records"],
        "listed": skipped + totals["never_sent_records"],
    }


def write_problems(problems: Sequence[Problem], path: str) -> None:
    with (
        atomic.replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.DictWriter(file, Problem.__annotations__)
        writer.writeheader()
        writer.writerows(
            {
                column: as_cell(value)
                for column, value in (problem | {"message": say(problem["message"])}).items()
            }
            for problem in problems
        )
