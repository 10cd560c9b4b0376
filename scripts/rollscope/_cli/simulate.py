"""`rollscope simulate`: write a simulated run."""

import argparse
import dataclasses
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rollscope._simulate import FAULTS, LEGACY, SOURCES, SPELLINGS, Iteration, Layout, RunWriter, Scenario
from rollscope._simulate.choices import choices_of
from rollscope._simulate.faults import parse_fault

# Each option sets the field of the same name. `bool` stands for a switch.
_Options = dict[str, tuple[Callable[[str], object], str]]

_SCENARIO_OPTIONS: _Options = {
    "seed": (int, "the same seed gives the same run"),
    "iterations": (int, "rollouts in the run"),
    "trajectories": (int, "in an iteration"),
    "engines": (int, "inference engines"),
    "steps": (int, "mean steps of a trajectory"),
    "group_size": (int, "samples of one prompt"),
    "prompts": (int, "prompts in the data set (default: enough for two iterations)"),
    "capacity": (int, "requests that an engine runs at once (default: twice its share)"),
    "routing": (str, "how a step gets its engine"),
    "app_ids": (str, "integers repeat in each iteration"),
    "odd_rate": (float, "share of odd records, such as one-token replies and unfinished requests"),
    "restart_after": (int, "restart the trainer after this many iterations"),
    "restart_from": (int, "the number of the first iteration after the restart"),
    "regression_from": (int, "the first iteration with the fault `regression`"),
    "regression_phase": (str, "what regresses"),
    "no_queue": (bool, "what if engines had no limit of capacity"),
    "no_env": (bool, "what if tool calls took no time"),
    "env_cap_s": (float, "what if no tool call took longer than this"),
}
_LAYOUT_OPTIONS: _Options = {
    "sources": (lambda text: text.split(","), f"any of {','.join(SOURCES)}"),
    "folders": (str, "where app_stats and dumps lie"),
    "timezone": (str, "of the log's dates, such as Asia/Shanghai or +08:00"),
    "engine_ids": (str, f"one of {', '.join(SPELLINGS)}"),
    "id_suffix": (str, "what vLLM 0.14 and later add to an id"),
    "dump_numbering": (str, "how dumps relate to iterations"),
    "schedule_hook": (bool, "whether dumps have a schedule tick"),
    "markers": (str, "the log's iteration markers"),
    "router_lines": (str, "which of the router's lines the log has"),
    "log_noise": (float, "unrelated log lines per request; 0 also drops the agent's chatter"),
}


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    _describe(parser)
    given = vars(parser.parse_args(arguments))
    faults = dict(map(parse_fault, given["fault"]))
    scenario = Scenario(faults=faults, **_picked(given, _SCENARIO_OPTIONS))
    layout = dataclasses.replace(LEGACY if given["legacy"] else Layout(), **_picked(given, _LAYOUT_OPTIONS))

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
    _add_options(parser, "what happens", Scenario(), _SCENARIO_OPTIONS)
    _add_options(parser, "how it is recorded", Layout(), _LAYOUT_OPTIONS)


def _add_options(parser: argparse.ArgumentParser, title: str, defaults: object, options: _Options) -> None:
    group = parser.add_argument_group(title, argument_default=argparse.SUPPRESS)
    choices = choices_of(type(defaults))
    for name, (kind, purpose) in options.items():
        flag, default = "--" + name.replace("_", "-"), getattr(defaults, name)
        if kind is bool:
            action = argparse.BooleanOptionalAction if default else "store_true"
            group.add_argument(flag, action=action, help=purpose)
            continue
        if default is not None:
            purpose += f" (default: {','.join(default) if isinstance(default, tuple) else default})"
        metavar = "N" if kind in (int, float) else None
        group.add_argument(flag, type=kind, choices=choices.get(name), metavar=metavar, help=purpose)


def _picked(given: dict[str, Any], options: _Options) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name in options}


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
