"""What Snakemake was asked to do. A Snakefile is not told, so this reads the documented command line."""

import argparse
from collections.abc import Sequence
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
)
_COMBINABLE = ("-p", "-k", "-f", "-F")  # as in -np


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RollscopeError(message)


class Invocation:
    def __init__(self, arguments: Sequence[str]) -> None:
        parser = _Parser(add_help=False, allow_abbrev=False)
        parser.add_argument(*_DRY_RUN, dest="dry_run", action="store_true")
        parser.add_argument(*_OTHER_LOOKS, dest="look", nargs="?", const=True)
        parser.add_argument(*_COMBINABLE, action="store_true")
        parser.add_argument("--quiet", "-q", nargs="*")
        parser.add_argument("--verbose", action="store_true")
        parser.add_argument("--report", nargs="?", const="report.html")
        parser.add_argument("--report-after-run", action="store_true")
        parser.add_argument("--config", "-C", nargs="*", default=[])
        parser.add_argument("--configfile", "--configfiles", nargs="+", default=[])
        parser.add_argument("--cores", "-c", "--jobs", "-j", nargs="?", const="all")
        parser.add_argument("--profile")
        options, _ = parser.parse_known_args(arguments)
        self.is_dry_run: bool = options.dry_run
        self.is_verbose: bool = options.verbose
        self.report: str | None = options.report
        self.only_looks = bool(
            options.dry_run or options.look or (options.report and not options.report_after_run)
        )
        self.sets_cores = options.cores is not None
        self.has_profile = options.profile not in (None, "none")
        self.config_files: list[str] = options.configfile
        self._config: list[str] = options.config

    def config(self) -> dict[str, Any]:
        """The values of --config, as Snakemake reads them."""
        if wrong := [entry for entry in self._config if "=" not in entry]:
            raise RollscopeError(f"--config takes name=value pairs, not {wrong[0]!r}.")
        return {name: _value(text) for name, _, text in (entry.partition("=") for entry in self._config)}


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
