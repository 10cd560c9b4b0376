"""The few lines that end a run."""

import csv
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rollscope._base import layout
from rollscope._emit.diagnosis_text import one_line
from rollscope._emit.diagnosis_words import describe, describe_cost, describe_iterations
from rollscope._prompts.counts import counts_line

_SOURCE_NAMES = {
    "app_stats": "app_stats file",
    "dump": "engine dump",
    "csv": "request_statistics CSV",
    "log": "log",
    "spans": "span file",
    "steps": "steps file",
}
_FINDINGS_SHOWN = 3
_HEADLINES = {"ttft_ms": "TTFT", "tpot_ms": "TPOT", "e2e_ms": "latency"}
_AGENT_HEADLINES = {"llm_ms": "LLM call", "env_ms": "tool call"}


def closing_lines(summary: Mapping[str, Any], settings: Mapping[str, Any]) -> Iterator[str]:
    out_dir = Path(settings["out_dir"])
    files = ", ".join(_counted(count, _SOURCE_NAMES[source]) for source, count in summary["sources"].items())
    has_requests = summary["requests"]["total"] or "prompts" not in summary
    if has_requests:
        yield f"Read      {files}: {_counted(len(summary['iterations']), 'iteration')}"
        yield f"Matched   {_matched(summary['requests'])}"
        yield from _headlines(summary)
    else:
        yield "Read      only prompts: the run has no request yet"
    if "prompts" in summary:
        yield counts_line(summary["prompts"])
    if summary["problems"]:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in summary["problems"].items())
        yield f"Problems  {counts} (see {layout.PROBLEMS})"
    if "low_match_rate" in summary["problems"]:
        with (out_dir / layout.PROBLEMS).open(encoding="utf-8", newline="") as file:
            ids = next(row["example"] for row in csv.DictReader(file) if row["kind"] == "low_match_rate")
        yield f"          Few ids match. {ids!r}"
    if has_requests:
        yield from _findings(summary)
    yield f"Outputs   {out_dir}"


def finding_line(finding: Mapping[str, Any]) -> str:
    iterations, cost = describe_iterations(finding["iterations"], "en"), describe_cost(finding, "en")
    return one_line(f"{finding['kind']}: {describe(finding, 'en').title} ({iterations}; {cost})")


def _findings(summary: Mapping[str, Any]) -> Iterator[str]:
    findings = summary["findings"]
    lines = [finding_line(finding) for finding in findings[:_FINDINGS_SHOWN]]
    if not findings:
        lines = [f"none; {layout.DIAGNOSIS} says what was judged"]
    elif len(findings) > _FINDINGS_SHOWN:
        lines.append(f"and {len(findings) - _FINDINGS_SHOWN} more in {layout.DIAGNOSIS}")
    for index, line in enumerate(lines):
        yield f"{'' if index else 'Findings':<9} {line}"


def _matched(requests: Mapping[str, Any]) -> str:
    total, engine_only = requests["total"], requests["engine_only"]
    if engine_only == total:
        return f"{total:,} of {total:,} requests have an engine record (100.0%); the run has no agent's side"
    agents, matched = total - engine_only, requests["with_engine_record"] - engine_only
    # Rounded down, so that 100.0% means all.
    line = f"{matched:,} of {agents:,} requests to an engine record ({1000 * matched // agents / 10:.1f}%)"
    if not requests["with_engine_record"]:
        return f"{line}; the run has no engine's side"
    return line + (f"; {engine_only:,} more are known only to an engine" if engine_only else "")


def _headlines(summary: Mapping[str, Any]) -> Iterator[str]:
    metrics = summary["metrics"]
    has_engine_times = any(metrics[name]["count"] for name in _HEADLINES)
    for name, label in (_HEADLINES if has_engine_times else _AGENT_HEADLINES).items():
        if metrics[name]["count"]:
            figures = ", ".join(f"{figure} {metrics[name][figure]:,.1f}" for figure in ("mean", "p50", "p99"))
            origin = " (seen from the client)" if summary["requests"]["client_timed"] else ""
            yield f"{label:<9} {figures} ms{origin}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
