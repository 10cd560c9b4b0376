"""Find a run's source files by their globs."""

import glob
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from rollscope._base import layout
from rollscope._base.problems import ProblemLog

GLOB_SETTINGS = {
    "app_stats": "app_stats_glob",
    "dump": "vllm_schedule_glob",
    "csv": "request_statistics_glob",
    "log": "log_glob",
    "spans": "spans_glob",
    "steps": "steps_glob",
}

_Parts = tuple[str, ...]


@dataclass(frozen=True)
class SourceFile:
    path: str  # absolute
    name: str  # relative to the run directory
    size: int
    version: str  # changes whenever the file may have


def find_sources(settings: Mapping[str, Any], problems: ProblemLog) -> dict[str, list[SourceFile]]:
    finder = Finder(Path(settings["run_dir"]), problems)
    return {source: finder.find(settings[setting]) for source, setting in GLOB_SETTINGS.items()}


def versions(settings: Mapping[str, Any]) -> dict[str, str]:
    """By path, of every file that a run would read."""
    finder = Finder(Path(settings["run_dir"]), ProblemLog())
    globs = [settings.get(setting) for setting in (*GLOB_SETTINGS.values(), "prompts")]
    return {file.path: file.version for patterns in globs for file in finder.find(patterns)}


class Finder:
    """Matches globs, following links but skipping hidden names and Rollscope's output folders."""

    def __init__(self, run_dir: Path, problems: ProblemLog) -> None:
        self._run_dir = run_dir
        self._problems = problems
        self._listings: dict[Path, list[_Parts]] = {}

    def find(self, globs: str | Sequence[str] | None) -> list[SourceFile]:
        """The matching files, gzipped or not. One that several paths lead to counts once."""
        patterns = [globs] if isinstance(globs, str) else globs or []
        files: dict[object, SourceFile] = {}
        for path in sorted({path for pattern in patterns for path in self._match(pattern)}, key=str):
            try:
                status = path.stat()
            except OSError as error:
                self._report(error)
                continue
            if stat.S_ISREG(status.st_mode):
                # The change time also shows a replacement that kept the size and the mtime.
                version = f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
                identity = (status.st_dev, status.st_ino, version)
                files.setdefault(identity, SourceFile(str(path), self._name(path), status.st_size, version))
        return list(files.values())

    def _match(self, pattern: str) -> Iterator[Path]:
        base, rest = self._run_dir, Path(pattern).expanduser().parts
        while rest and (not glob.has_magic(rest[0]) or (base / rest[0]).exists()):
            base, rest = base / rest[0], rest[1:]
        if not rest:
            yield from filter(os.path.lexists, (base, Path(f"{base}.gz")))
            return
        if base not in self._listings:
            self._listings[base] = list(self._walk(base)) if base.is_dir() else []
        for parts in self._listings[base]:
            name_fits = fnmatchcase(parts[-1], rest[-1]) or fnmatchcase(parts[-1], f"{rest[-1]}.gz")
            if name_fits and _folders_fit(parts[:-1], rest if rest[-1] == "**" else rest[:-1]):
                yield base.joinpath(*parts)

    def _walk(self, base: Path) -> Iterator[_Parts]:
        visited = set()
        for folder, subfolders, names in os.walk(base, onerror=self._report, followlinks=True):
            real_folder = os.path.realpath(folder)
            if real_folder in visited or layout.WORK in subfolders:
                subfolders.clear()
                continue
            visited.add(real_folder)
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            parents = Path(folder).relative_to(base).parts
            yield from ((*parents, name) for name in names if not name.startswith("."))

    def _name(self, path: str | Path) -> str:
        return os.fsencode(os.path.relpath(path, self._run_dir)).decode(errors="replace")

    def _report(self, error: OSError) -> None:
        message = f"{error.strerror}. Mend the link or the permissions, and run again."
        self._problems.add("unreadable_file", self._name(error.filename), message)


def _folders_fit(folders: _Parts, patterns: _Parts) -> bool:
    if not patterns:
        return not folders
    if patterns[0] == "**":
        return any(_folders_fit(folders[skip:], patterns[1:]) for skip in range(len(folders) + 1))
    return bool(folders) and fnmatchcase(folders[0], patterns[0]) and _folders_fit(folders[1:], patterns[1:])
