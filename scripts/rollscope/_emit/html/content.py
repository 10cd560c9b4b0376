"""What the page says and draws, from summary.json. Nothing is measured here."""

from collections.abc import Mapping
from statistics import median

from rollscope._base import layout
from rollscope._base.sql import Row
from rollscope._emit import diagnosis_words
from rollscope._emit.html.words import in_language
from rollscope._prompts.text import shortened

# Neighbours in a stack differ in lightness too, for readers who can't tell the hues apart.
_PHASE_COLORS = {
    "before_start": "#dfe3ea",
    "route": "#8561c5",
    "queue": "#d1495b",
    "prefill": "#f2b63c",
    "decode": "#3459c9",
    "llm_unsplit": "#8fa9e0",
    "env": "#4fbfa5",
    "other": "#a3abb8",
    "no_trajectories": "#6f7b8e",
}
_PROMPT_CHARACTERS = 300
_ITERATION_FIGURES = (
    *(
        "duration_s",
        "trajectories",
        "requests",
        "tail_share",
        "waiting_share",
        "rollout_share",
        "mean_reward",
    ),
    *("critical_app_id", "what_if_s", "no_queue_floor_s"),
)


def content(summary: Row, language: str) -> Row:
    """The template's variables. The page's scripts get `run`."""
    words = in_language(language)
    iterations = [_iteration(row, words) for row in summary["iterations"]]
    durations_s = {row["key"]: row["duration_s"] or 0 for row in iterations}
    requests = summary["requests"]
    has_phases = any(row["critical_path_s"] for row in summary["iterations"])
    phases = [{"name": name, "label": words[name], "color": color} for name, color in _PHASE_COLORS.items()]
    return {
        "language": language,
        "words": words,
        "figures": _figures(summary),
        "client_timed": requests["client_timed"],
        "has_both_sides": requests["with_engine_record"] > requests["engine_only"],
        "findings": [_finding(finding, durations_s, language) for finding in summary["findings"]],
        "missing": [_gap(gap, len(iterations), language) for gap in summary["missing"]],
        "prompts": _prompts(summary.get("prompts")),
        "has_phases": has_phases,
        "longest": max(durations_s, key=durations_s.__getitem__, default=None),
        "what_if_caveat": diagnosis_words.what_if_caveat(language),
        "metrics": summary["metrics"],
        "run": {"words": words, "phases": phases, "iterations": iterations},
    }


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds:,.{2 if seconds < 10 else 1 if seconds < 1000 else 0}f} s"


def _figures(summary: Row) -> dict[str, str]:
    requests = summary["requests"]
    durations_s = [row["duration_s"] for row in summary["iterations"] if row["duration_s"] is not None]
    figures = {"iterations": f"{len(summary['iterations']):,}"}
    if durations_s:
        figures["rollout_time"] = duration(sum(durations_s))
    if len(durations_s) > 1:
        figures["median_rollout"] = duration(median(durations_s))
    figures["requests"] = f"{requests['total']:,}"
    if by_engine := requests["with_engine_record"] - requests["client_timed"]:
        # Rounded down, so that 100% means all.
        figures["with_engine_record"] = f"{1000 * by_engine // requests['total'] / 10:g}%"
    return figures


def _iteration(row: Row, words: Mapping[str, str]) -> Row:
    key = layout.key_of(row["iteration"], row["attempt"])
    unsplit = {"no_trajectories": row["duration_s"]}
    return {name: row[name] for name in _ITERATION_FIGURES} | {
        "key": key,
        "label": str(row["iteration"]) if row["attempt"] == 1 else words["attempt"].format_map(row),
        "trace": layout.TRACE.format(key=key),
        "explain_options": f"--iteration {row['iteration']} --attempt {row['attempt']}",
        "critical_path_s": row["critical_path_s"] or unsplit,
        "phases_s": row["phases_s"] or unsplit,
    }


def _finding(finding: Row, durations_s: Mapping[str, float], language: str) -> Row:
    return diagnosis_words.describe(finding, language)._asdict() | {
        "kind": finding["kind"],
        "cost_s": finding["cost_s"],
        "cost": diagnosis_words.describe_cost(finding, language),
        "share": finding["cost_s"] / sum(durations_s.values()) if finding["cost_s"] else None,
        "iterations": diagnosis_words.describe_iterations(finding["iterations"], language),
        "longest": max(finding["keys"], key=durations_s.__getitem__),
        "is_in_several": len(finding["keys"]) > 1,
    }


def _prompts(prompts: Row | None) -> Row | None:
    """Nothing without the setting `prompts`, or when none is linked to a trajectory."""
    if not prompts or not prompts["costliest"]:
        return None
    costliest = [row | {"text": shortened(row["text"], _PROMPT_CHARACTERS)} for row in prompts["costliest"]]
    return prompts | {"costliest": costliest}


def _gap(gap: Row, iteration_count: int, language: str) -> Row:
    is_partial = 0 < len(gap["keys"]) < iteration_count
    where = diagnosis_words.describe_iterations(gap["iterations"], language) if is_partial else ""
    return diagnosis_words.describe_missing(gap, language)._asdict() | {"iterations": where}
