"""The prompts_alone job: the summary of a run that has prompts, and no request yet."""

from pathlib import Path

from rollscope._base import atomic, layout
from rollscope._catalog.catalog import Catalog
from rollscope._emit.summary import publish


def summarise_alone(catalog: Catalog, counts_path: str, language: str) -> None:
    # Earlier outputs tell of sources that have gone.
    for name in (*layout.RUN_OUTPUTS, layout.PROMPT_COSTS):
        atomic.remove(Path(name))
    summary = {
        "sources": catalog.file_counts,
        "requests": {"total": 0, "by_status": {}},
        "metrics": {},
        "problems": catalog.problems,
        "iterations": [],
        "findings": [],
    }
    publish(summary, [counts_path], layout.SUMMARY, layout.PROBLEMS, language)
