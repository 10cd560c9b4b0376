"""Read the user's prompts."""

import json
from pathlib import Path

from rollscope._base.errors import RollscopeError
from rollscope.probe._workload import Prompt, checked_prompt


def read_prompts(path: Path) -> list[Prompt]:
    """One prompt a line: JSON in a .jsonl file, plain text in any other."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise RollscopeError(f"{path} is not UTF-8 text") from None
    prompts = [
        _from_json(line, f"{path}, line {number}") if path.suffix.lower() == ".jsonl" else line
        for number, line in enumerate(lines, 1)
        if line.strip()
    ]
    if not prompts:
        raise RollscopeError(f"{path} has no prompts")
    return prompts


def _from_json(line: str, label: str) -> Prompt:
    try:
        value = json.loads(line)
    except json.JSONDecodeError as error:
        raise RollscopeError(f"{label} is not JSON: {error.msg}") from None
    if isinstance(value, dict):
        return checked_prompt(value.get("prompt"), f"{label}: `prompt`")
    return checked_prompt(value, label)
