"""What the page says and draws, from summary.json. Nothing is measured here."""

from statistics import median
from typing import Any

from rollscope._base import layout
from rollscope._base.words import Fields, locale
from rollscope._emit import prompts_text
from rollscope._emit.diagnosis_words import describe, describe_losses, describe_missing, rollout_seconds
from rollscope._emit.plain_text import shortened
from rollscope._emit.trace import has_excerpt
from rollscope._emit.what_if_words import describe_section

_ITERATION_FIGURES = (
    *("duration_s", "trajectories", "requests", "tail_share", "waiting_share", "rollout_share"),
    *("mean_reward", "critical_app_id", "what_if_s", "no_queue_floor_s"),
)


def content(summary: Fields, language: str) -> dict[str, Any]:
    """The template's variables. The page's scripts get `run`."""
    tables = locale(language)
    shared = ("no_findings", "advice", "missing", "caveat", "lower_bound", "methods")
    words = tables["page"] | {name: tables["diagnosis"][name] for name in shared}
    words["prompts"] = tables["costliest_prompts"]["title"]
    words["what_to_change"] = tables["replay"]["title"]
    iterations = [_iteration(row, words) for row in summary["iterations"]]
    durations_s = {row["key"]: row["duration_s"] or 0 for row in iterations}
    requests, prompts = summary["requests"], summary.get("prompts")
    phases = tables["phases"] | {"no_trajectories": words["no_trajectories"]}
    return {
        "language": language,
        "words": words,
        "duration": _duration,
        "shortened": shortened,
        "layout": layout,
        "figures": _figures(summary),
        "client_timed": requests["client_timed"],
        "has_both_sides": requests["with_engine_record"] > requests["engine_only"],
        "findings": [_finding(finding, durations_s, language) for finding in summary["findings"]],
        "what_to_change": describe_section(summary["what_to_change"], language),
        "losses": describe_losses(summary["problems"], language),
        "missing": [describe_missing(each, language, len(iterations)) for each in summary["missing"]],
        "prompts": prompts and prompts["costliest"],
        "prompt_notes": prompts and prompts_text.notes(prompts, language),
        "has_phases": any(row["critical_path_s"] for row in summary["iterations"]),
        "metrics": summary["metrics"],
        "run": {"words": words, "phases": phases, "what_ifs": tables["what_ifs"], "iterations": iterations},
    }


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds:,.{2 if seconds < 10 else 1 if seconds < 1000 else 0}f} s"


def _figures(summary: Fields) -> dict[str, str]:
    requests = summary["requests"]
    durations_s = [rollout_seconds(row) for row in summary["iterations"] if row["duration_s"] is not None]
    figures = {"iterations": f"{len(summary['iterations']):,}"}
    if durations_s:
        figures["rollout_time"] = _duration(sum(durations_s))
    if len(durations_s) > 1:
        figures["median_rollout"] = _duration(median(durations_s))
    figures["requests"] = f"{requests['total']:,}"
    if by_engine := requests["with_engine_record"] - requests["client_timed"] - requests["seen_twice"]:
        # Rounded down, so that 100% means all.
        figures["with_engine_record"] = f"{1000 * by_engine // requests['total'] / 10:g}%"
    return figures


def _iteration(row: Fields, words: Fields) -> Fields:
    key = layout.key_of(row["iteration"], row["attempt"])
    unsplit = {"no_trajectories": row["duration_s"]}
    return {name: row[name] for name in _ITERATION_FIGURES} | {
        "key": key,
        "label": str(row["iteration"]) if row["attempt"] == 1 else words["attempt"].format_map(row),
        "trace": (layout.TRACE_EXCERPT if has_excerpt(row["requests"]) else layout.TRACE).format(key=key),
        "explain_options": f"--iteration {row['iteration']} --attempt {row['attempt']}",
        "critical_path_s": row["critical_path_s"] or unsplit,
        "phases_s": row["phases_s"] or unsplit,
    }


def _finding(finding: Fields, durations_s: dict[str, float], language: str) -> Fields:
    return {
        **finding,
        **describe(finding, language)._asdict(),
        "share": finding["cost_s"] / sum(durations_s.values()) if finding["cost_s"] else None,
        "longest": max(finding["keys"], key=durations_s.__getitem__),
    }
