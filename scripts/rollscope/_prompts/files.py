"""Find the prompt files. Each goes by a digest of all that its strings depend on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rollscope._base.errors import RollscopeError
from rollscope._base.problems import ProblemLog
from rollscope._prompts.text import Cleaner
from rollscope._workflow.discovery import Finder, SourceFile
from rollscope._workflow.stamps import digest


def find(settings: Mapping[str, Any], problems: ProblemLog) -> list[SourceFile]:
    """The files of the setting `prompts`, each of whose globs must match."""
    globs = [settings["prompts"]] if isinstance(settings["prompts"], str) else settings["prompts"] or []
    met = ProblemLog()
    finder = Finder(Path(settings["run_dir"]), met)
    files = finder.find(globs)
    # The search for the sources may have met the same folder.
    listed = {problem["file"] for problem in problems.rows()}
    problems.extend(problem for problem in met.rows() if problem["file"] not in listed)
    for pattern in globs:
        if not finder.find(pattern):
            raise _no_match(pattern, settings["run_dir"], met)
    return files


def by_digest(
    files: list[SourceFile], settings: Mapping[str, Any], code_digest: str
) -> dict[str, SourceFile]:
    patterns = Cleaner(settings["prompt_remove_patterns"]).patterns
    return {digest(file, settings["prompt_field"], patterns, code_digest): file for file in files}


def _no_match(pattern: str, run_dir: str, met: ProblemLog) -> RollscopeError:
    path = Path(pattern).expanduser()
    message = f"prompts: no file matches {pattern}"
    message += "." if path.is_absolute() else f" in {run_dir}. A relative glob starts at the run directory."
    if Path(run_dir, path).is_dir():
        message += f" That is a folder: try {path / '*.jsonl'}."
    message += "".join(f" {problem['file']}: {problem['message']}" for problem in met.rows()[:1])
    return RollscopeError(message)
