"""What Snakemake was asked to do. A Snakefile is not told, so this reads the documented command line."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from rollscope._base.errors import RollscopeError

_DRY_RUN = ("-n", "--dry-run", "--dryrun")
_OTHER_LOOKS = (
    *(
        "--dag",
        "--rulegraph",
        "--filegraph",
        "--d3dag",
        "--lint",
        "--summary",
        "-S",
        "--detailed-summary",
        "-D",
    ),
    *("--list-rules", "--list", "-l", "--list-target-rules", "--lt", "--list-changes", "--lc"),
    *("--list-untracked", "--lu", "--list-input-changes", "--li", "--list-params-changes", "--lp"),
)
_JOINED_FLAGS = re.compile(r"-([npkfFt]+)([A-Za-z].*)?")  # as in -np or -nR


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RollscopeError(message)


class Invocation:
    def __init__(self, arguments: Sequence[str]) -> None:
        parser = _Parser(add_help=False)
        parser.add_argument(*_DRY_RUN, dest="dry_run", action="store_true")
        parser.add_argument(*_OTHER_LOOKS, dest="look", nargs="?", const=True)
        parser.add_argument("--quiet", "-q", nargs="*")
        parser.add_argument("--verbose", action="store_true")
        parser.add_argument("--report", nargs="?", const="report.html")
        parser.add_argument("--report-after-run", action="store_true")
        parser.add_argument("--config", "-C", nargs="*", default=[])
        parser.add_argument("--configfile", "--configfiles", nargs="+", default=[])
        parser.add_argument("--cores", "-c", "--jobs", "-j", nargs="?", const="all")
        parser.add_argument("--executor", "-e")
        parser.add_argument("--profile", action="append", default=[])
        options, _ = parser.parse_known_args([each for argument in arguments for each in _split(argument)])
        self.profiles = [name for name in options.profile if name != "none"]
        self._in_profiles = {key: value for name in self.profiles for key, value in _profile(name).items()}
        executor = options.executor or self._in_profiles.get("executor")
        is_dry_in_profile = any(self._in_profiles.get(flag.lstrip("-")) for flag in _DRY_RUN[1:])
        self.is_dry_run: bool = options.dry_run or executor == "dryrun" or is_dry_in_profile
        self.is_verbose: bool = options.verbose
        self.report: str | None = options.report
        self.only_looks = bool(
            self.is_dry_run or options.look or (options.report and not options.report_after_run)
        )
        self.sets_cores = options.cores is not None
        self.config_files: list[str] = options.configfile
        self._config: list[str] = options.config

    def config(self) -> dict[str, Any]:
        """The values of --config, as Snakemake reads them. Any on the command line replace a profile's."""
        entries = self._config or self._in_profiles.get("config") or []
        if isinstance(entries, dict):
            entries = [f"{name}={value}" for name, value in entries.items()]
        if wrong := [entry for entry in entries if "=" not in entry]:
            raise RollscopeError(f"--config takes name=value pairs, not {wrong[0]!r}.")
        return {name: _value(text) for name, _, text in (entry.partition("=") for entry in entries)}


def _split(argument: str) -> list[str]:
    joined = _JOINED_FLAGS.fullmatch(argument)
    return [f"-{flag}" for flag in (*joined[1], joined[2]) if flag] if joined else [argument]


def _profile(name: str) -> dict[str, Any]:
    folders = (Path(name), Path("~/.config/snakemake", name).expanduser())
    for path in (folder / file for folder in folders for file in ("profile.yaml", "config.yaml")):
        if path.is_file():
            return yaml.safe_load(path.read_bytes()) or {}
    return {}


def _value(text: str) -> object:
    for read in (
        int,
        float,
        {"True": True, "False": False}.__getitem__,
        lambda each: yaml.load(each, yaml.BaseLoader),
    ):
        try:
            return read(text)
        except (ValueError, KeyError, yaml.YAMLError):
            continue
    return text
