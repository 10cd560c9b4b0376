"""The line that says how many prompts there were."""

from collections.abc import Mapping
from typing import Any


def counts_line(prompts: Mapping[str, Any]) -> str:
    counts = {"row": prompts["rows"], "string": prompts["strings"], "distinct string": prompts["distinct"]}
    return "Prompts   " + ", ".join(f"{n:,} {noun}{'' if n == 1 else 's'}" for noun, n in counts.items())
