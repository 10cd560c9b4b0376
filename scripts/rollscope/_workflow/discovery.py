"""Find a run's source files by their globs."""

import fnmatch
import glob
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from rollscope._base import layout
from rollscope._base.errors import RollscopeError
from rollscope._base.problems import ProblemLog
from rollscope._base.words import phrase, say
from rollscope._formats import formats

_HEAD_BYTES = 4096
_OTHER_ENDINGS = {"jsonl": ("json", "ndjson"), "json": ("jsonl",), "csv": ("tsv", "xlsx?")}
_ADDED_ENDINGS = r"[\d_-]+|txt|gz|zst|bz2|xz|zip"

_Parts = tuple[str, ...]
_Globs = str | Sequence[str] | None


class SourceFile(NamedTuple):
    path: str  # absolute
    name: str  # relative to the run directory
    size: int
    version: str  # changes whenever the file may have


def versions(settings: Mapping[str, Any]) -> dict[str, str]:
    """By path, of every file that a run would read."""
    finder, globs = Finder(settings), [*(each.glob_setting for each in formats().values()), "prompts"]
    return {file.path: file.version for name in globs for file in finder.find(settings[name])}


class Finder:
    """Matches globs, following links but skipping hidden names and Rollscope's outputs."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.problems = ProblemLog()
        self._settings = settings
        self._run_dir = Path(settings["run_dir"])
        self._listings: dict[Path, list[tuple[_Parts, list[str]]]] = {}
        self._unreadable: set[str] = set()
        self._near_misses: dict[str, str] = {}  # names by path

    def sources(self) -> dict[str, list[SourceFile]]:
        """By format, in the order of their globs in config.yaml."""
        by_setting = {each.glob_setting: each.name for each in formats().values()}
        found = {
            by_setting[name]: self.find(globs) for name, globs in self._settings.items() if name in by_setting
        }
        matches = Counter(file.path for files in found.values() for file in files)
        for path, name in self._near_misses.items():
            if path not in matches:
                self.problems.add("skipped_file", _printable(name), phrase("search.near_miss"))
        for path in (path for path, count in matches.items() if count > 1):
            rivals = [source for source, files in found.items() if any(file.path == path for file in files)]
            for source in set(rivals) - set(_recognising(path, rivals) or rivals):
                found[source] = [file for file in found[source] if file.path != path]
        return found

    def prompts(self) -> list[SourceFile]:
        """The files of the setting `prompts`, each of whose globs must match."""
        for pattern in _listed(self._settings["prompts"]):
            if not self.find(pattern):
                path, run_dir = Path(pattern).expanduser(), self._run_dir
                message = f"prompts: no file matches {pattern}"
                message += (
                    "."
                    if path.is_absolute()
                    else f" in {run_dir}. A relative glob starts at the run directory."
                )
                if Path(run_dir, path).is_dir():
                    message += f" That is a folder: try {path / '*.jsonl'}."
                raise RollscopeError(message + self.first_fault())
        return self.find(self._settings["prompts"])

    def first_fault(self) -> str:
        """To end a message that says that nothing was found."""
        return "".join(f" {row['file']}: {say(row['message'])}" for row in self.problems.rows()[:1])

    def find(self, globs: _Globs) -> list[SourceFile]:
        """The matching files, gzipped or not. One that several paths lead to counts once."""
        files: dict[object, SourceFile] = {}
        for path, name in sorted({match for pattern in _listed(globs) for match in self._match(pattern)}):
            try:
                status = os.stat(path)  # noqa: PTH116 (a run has tens of thousands of files)
            except OSError as error:
                self._report(error)
                continue
            if stat.S_ISREG(status.st_mode):
                # The change time also shows a replacement that kept the size and the mtime.
                version = f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
                identity = (status.st_dev, status.st_ino, version)
                files.setdefault(identity, SourceFile(path, _printable(name), status.st_size, version))
        return list(files.values())

    def _match(self, pattern: str) -> Iterator[tuple[str, str]]:
        """Each path, and the same from the run directory."""
        base, rest = self._run_dir, Path(pattern).expanduser().parts
        while rest and (not glob.has_magic(rest[0]) or (base / rest[0]).exists()):
            base, rest = base / rest[0], rest[1:]
        if not rest:
            paths = filter(os.path.lexists, (str(base), f"{base}.gz"))
            yield from ((path, os.path.relpath(path, self._run_dir)) for path in paths)
            return
        if base not in self._listings:
            self._listings[base] = list(self._walk(base)) if base.is_dir() else []
        fits = re.compile(rf"(?i:{_as_regex(rest[-1])})(\.gz)?").fullmatch
        nearly_fits = _near_misses_of(rest[-1]).fullmatch
        for parts, names in self._listings[base]:
            if _folders_fit(parts, rest if rest[-1] == "**" else rest[:-1]):
                folder = base.joinpath(*parts)
                shown = f"{os.path.relpath(folder, self._run_dir)}/".removeprefix("./")
                yield from ((f"{folder}/{name}", shown + name) for name in filter(fits, names))
                self._near_misses |= {f"{folder}/{name}": shown + name for name in filter(nearly_fits, names)}

    def _walk(self, base: Path) -> Iterator[tuple[_Parts, list[str]]]:
        visited: set[str] = set()
        outputs: set[str] = set()
        for folder, subfolders, names in os.walk(base, onerror=self._report, followlinks=True):
            real_folder = os.path.realpath(folder)
            if real_folder in visited:
                subfolders.clear()
                continue
            visited.add(real_folder)
            if layout.WORK in subfolders:
                outputs |= {f"{folder}/{name}" for name in layout.outputs_in(Path(folder))}
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            shown = [name for name in names if not name.startswith(".") and f"{folder}/{name}" not in outputs]
            yield Path(folder).relative_to(base).parts, shown

    def _report(self, error: OSError) -> None:
        name = _printable(os.path.relpath(error.filename, self._run_dir))
        if name not in self._unreadable:
            self._unreadable.add(name)
            self.problems.add("unreadable_file", name, phrase("search.unreadable", cause=error.strerror))


def _as_regex(name: str) -> str:
    return fnmatch.translate(name)[:-2]  # without its anchor


def _near_misses_of(name: str) -> re.Pattern[str]:
    """The names that such a file gets when it is copied, saved in another form, rotated or packed."""
    stem, _, ending = name.rpartition(".")
    endings = "|".join([_as_regex(ending), *_OTHER_ENDINGS.get(ending, ())])
    return re.compile(rf"(?i:{_as_regex(stem)}( \(\d+\))?\.({endings})(\.({_ADDED_ENDINGS}))*)")


def _listed(globs: _Globs) -> Sequence[str]:
    return [globs] if isinstance(globs, str) else globs or []


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _recognising(path: str, sources: list[str]) -> list[str]:
    try:
        with pa.input_stream(path) as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError:
        return []  # its readers will meet the same fault, and list it
    return [source for source in sources if formats()[source].recognises(head)]


def _folders_fit(folders: _Parts, patterns: _Parts) -> bool:
    if not patterns:
        return not folders
    if patterns[0] == "**":
        return any(_folders_fit(folders[skip:], patterns[1:]) for skip in range(len(folders) + 1))
    return (
        bool(folders)
        and fnmatch.fnmatchcase(folders[0], patterns[0])
        and _folders_fit(folders[1:], patterns[1:])
    )
