"""summary.json and problems.csv."""

import csv
import io
from collections import Counter
from collections.abc import Iterable

from rollscope._base import atomic, layout
from rollscope._base.problems import SKIPPED_RECORDS, Problem, ProblemLog
from rollscope._base.sql import Row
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
    summary: Row = {
        "sources": catalog.file_counts,
        "requests": {"total": 0, "by_status": {}},
        "metrics": {},
        "problems": catalog.problems,
        "iterations": [],
        "findings": [],
    }
    if catalog.iterations:
        summary = _of_requests(catalog, *map(atomic.read_json, figure_paths))
    log = ProblemLog()
    log.extend(summary["problems"])
    for part in map(atomic.read_json, prompt_paths):
        log.extend(part["problems"])
        summary.setdefault("prompts", {}).update(part["summary"])
    summary["problems"] = _write_problems(log, problems_path, language)
    atomic.write_json(summary_path, {"format_version": FORMAT_VERSION, **summary}, indent=1)


def _of_requests(catalog: Catalog, statistics: Fields, verdicts: Fields) -> Row:
    joins = {each["key"]: each for each in map(atomic.read_json, catalog.paths(layout.TALLY))}
    tallies = {key: each["tally"] for key, each in joins.items()}
    problems = [*catalog.problems, *(problem for each in joins.values() for problem in each["problems"])]
    problems += matching_problems(tallies)
    skipped = sum(problem["count"] for problem in problems if problem["kind"] in SKIPPED_RECORDS)
    for each in verdicts["iterations"]:
        each["clock_offsets_s"] = joins[layout.key_of(each["iteration"], each["attempt"])]["clock_offsets_s"]

    def total(name: str) -> int:
        return sum(tally[name] for tally in tallies.values())

    return {
        "sources": catalog.file_counts,
        # `read` is counted by the readers and the rest by the join, so a lost record would show.
        "records": {
            "read": catalog.record_count + skipped,
            "requests": total("requests"),
            "merged": total("request_records") - total("requests"),
            "markers_and_outcomes": catalog.marker_count + total("outcome_records"),
            "listed": skipped + total("never_sent_records"),
        },
        "requests": {
            "total": total("requests"),
            "by_status": statistics["by_status"],
            "with_engine_record": total("requests") - total("agent_only"),
            "engine_only": total("engine_only"),
            "client_timed": total("client_timed"),
            "unplaced": tallies.get(layout.UNPLACED, {}).get("requests", 0),
        },
        "metrics": statistics["metrics"],
        "problems": problems,
        "iterations": verdicts["iterations"],
        "findings": [_with_message(each, describe(each, "en")) for each in verdicts["findings"]],
        "missing": [_with_message(each, describe_missing(each, "en")) for each in verdicts["missing"]],
    }


def _write_problems(log: ProblemLog, path: str, language: str) -> Counter[str]:
    """Returns the count of each kind."""
    counts: Counter[str] = Counter()
    text = io.StringIO()
    writer = csv.DictWriter(text, Problem.__annotations__)
    writer.writeheader()
    for problem in log.rows():
        counts[problem["kind"]] += problem["count"]
        worded = {**problem, "message": say(problem["message"], language)}
        writer.writerow({column: as_cell(value) for column, value in worded.items()})
    atomic.write_text(path, text.getvalue())
    return counts


def _with_message(row: Fields, words: Description) -> Fields:
    return {**row, "message": f"{words.title}. {words.evidence} {words.advice}"}
