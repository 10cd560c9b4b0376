"""`rollscope simulate`: write a simulated run."""

import argparse
import dataclasses
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from rollscope._simulate import FAULTS, LEGACY, Layout, RunWriter, Scenario
from rollscope._simulate.faults import parse_fault
from rollscope._simulate.truth import Iteration

_NUMBER_TYPES: dict[object, type] = {int: int, int | None: int, float: float, float | None: float}


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    _describe(parser)
    given = vars(parser.parse_args(arguments))
    scenario = _with_given(Scenario(), given | {"faults": dict(map(parse_fault, given["fault"]))})
    layout = _with_given(LEGACY if given["legacy"] else Layout(), given)

    writer = RunWriter(given["run_dir"], scenario, layout, force=given["force"])
    request_counts = []

    def count(iteration: Iteration) -> None:
        request_counts.append(len(iteration.requests))
        if sys.stderr.isatty():
            print(f"iteration {iteration.position + 1} of {scenario.iterations}", end="\r", file=sys.stderr)

    writer.land(scenario.iterations, count)
    _report(given["run_dir"], scenario, sum(request_counts), writer.files)
    return 0


def _describe(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DIR [options]"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "faults, with the default of their strength X:\n" + "\n".join(
        f"  {f'{name}={fault.default:g}':26}{fault.effect.format(x='X')}" for name, fault in FAULTS.items()
    )
    parser.add_argument("run_dir", metavar="DIR", type=Path, help="a new or empty directory")
    parser.add_argument("--force", action="store_true", help="write even if DIR is not empty")
    parser.add_argument("--fault", action="append", default=[], metavar="NAME[=X]", help="may be repeated")
    parser.add_argument("--legacy", action="store_true", help="a layout that both legacy scripts read")
    _add_options(parser, "what happens", Scenario)
    _add_options(parser, "how it is recorded", Layout)


def _add_options(parser: argparse.ArgumentParser, title: str, settings: type) -> None:
    """One for each field that was declared with `option`."""
    add = parser.add_argument_group(title, argument_default=argparse.SUPPRESS).add_argument
    for field in (field for field in dataclasses.fields(settings) if field.metadata):
        flag, default, purpose = "--" + field.name.replace("_", "-"), field.default, field.metadata["purpose"]
        shown = purpose if default is None else f"{purpose} (default: {default})"
        if field.type is bool:
            add(flag, action=argparse.BooleanOptionalAction if default else "store_true", help=purpose)
        elif field.type in _NUMBER_TYPES:
            add(flag, type=_NUMBER_TYPES[field.type], metavar="N", help=shown)
        elif isinstance(default, tuple):
            add(flag, type=lambda text: text.split(","), help=f"{purpose} (default: {','.join(default)})")
        else:
            add(flag, choices=get_args(field.type) or None, help=shown)


def _with_given(defaults: Any, given: dict[str, Any]) -> Any:
    return dataclasses.replace(defaults, **{name: given[name] for name in given.keys() & vars(defaults)})


def _report(run_dir: Path, scenario: Scenario, requests: int, files: dict[str, list[Path]]) -> None:
    print(
        f"Simulated {scenario.iterations:,} iteration(s) of {scenario.trajectories:,} trajectories "
        f"on {scenario.engines} engine(s): {requests:,} requests."
    )
    for name, strength in scenario.faults.items():
        subject = scenario.subject(name)
        if name == "regression":
            subject = f"{subject}, from iteration {scenario.regression_from}"
        effect = FAULTS[name].effect.format(x=f"{strength:g}")
        print(f"Planted {name}: {effect}" + (f" ({subject})." if subject else "."))
    if not scenario.faults:
        print("No fault was planted; --fault slow_engine plants one, and --help lists the rest.")
    print(f"Wrote to {run_dir}:")
    for source, paths in files.items():
        megabytes = sum(path.stat().st_size for path in paths) / 1e6
        print(f"  {source:10}{len(paths):7,} file(s){megabytes:10,.1f} MB")
    print(f"Next: rollscope run {shlex.quote(str(run_dir))}")
