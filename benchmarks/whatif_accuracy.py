"""How far `rollscope whatif` is from re-runs on the simulator's stepwise engines.

    python benchmarks/whatif_accuracy.py 0-19 100 [--keep DIR] [--only PATTERN] [--worst N]

Each seed draws a set-up and changes of every kind. Refused cases count in no column after `refused`.
`effect` is the median size of the true change, and so the error of answering "no change".
"""

import argparse
import contextlib
import hashlib
import io
import json
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rollscope._cli.main import main as rollscope
from rollscope._simulate import write_run
from support.pipeline import analyse
from support.whatif_setups import Setup, draw_setup
from support.whatif_truth import true_s

SPLITS = {
    "all": lambda case: True,
    "limits stated": lambda case: case.setup.states_limits,
    "limits inferred": lambda case: not case.setup.states_limits,
    "with cached_len": lambda case: case.setup.has_cached_len,
    "without cached_len": lambda case: not case.setup.has_cached_len,
}
COLUMNS = ["cases", "refused", "median error", "p90 error", "within 5%", "in interval", "width", "effect"]


@dataclass
class Case:
    setup: Setup
    name: str
    value: object
    true_s: float
    answer: dict

    @property
    def error(self):
        return self.answer["predicted_s"] / self.true_s - 1

    @property
    def is_in_interval(self):
        return self.answer["low_s"] <= self.true_s <= self.answer["high_s"]

    @property
    def width(self):
        return (self.answer["high_s"] - self.answer["low_s"]) / self.true_s

    @property
    def effect(self):
        return self.true_s / self.answer["recorded_s"] - 1


def ask_whatif(out_dir, name, values):
    """An answer for each value, in order."""
    change = f"{name}={','.join(map(str, values))}"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        rollscope(["whatif", str(out_dir), change, "--format", "json"])
    return json.loads(printed.getvalue())[1:]


def prepare(setup, keep_dir):
    """The analysed run and the truths of its changes, made unless an earlier call left them."""
    digest = hashlib.sha256(repr(setup).encode()).hexdigest()[:8]
    folder = keep_dir / f"seed-{setup.scenario.seed}-{digest}"
    truths_path = folder / "truths.json"
    if not truths_path.exists():
        shutil.rmtree(folder, ignore_errors=True)
        write_run(folder / "run", setup.scenario, setup.layout)
        analyse(folder / "run", "-j", 1, out_dir=folder / "analysis", **setup.settings)
        truths = {
            name: [true_s(setup.scenario, name, value) for value in values]
            for name, values in setup.changes.items()
        }
        truths_path.write_text(json.dumps(truths))
    return folder / "analysis", json.loads(truths_path.read_text())


def cases_of(seed, keep_dir, only):
    setup = draw_setup(seed)
    print(setup, file=sys.stderr)
    out_dir, truths = prepare(setup, keep_dir)
    for name, values in setup.changes.items():
        if re.search(only, name):
            for each in zip(values, truths[name], ask_whatif(out_dir, name, values), strict=True):
                yield Case(setup, name, *each)


def figures(cases):
    answered = [case for case in cases if not case.answer["refused"]]
    counts = [str(len(cases)), str(len(cases) - len(answered))]
    if not answered:
        return counts + ["-"] * (len(COLUMNS) - len(counts))
    errors = np.abs([case.error for case in answered])
    shares = [
        np.median(errors),
        np.percentile(errors, 90),
        np.mean(errors <= 0.05),
        np.mean([case.is_in_interval for case in answered]),
        np.median([case.width for case in answered]),
        np.median([abs(case.effect) for case in answered]),
    ]
    return counts + [f"{share:.1%}" for share in shares]


def print_table(cases):
    names = sorted({case.name for case in cases})
    rows = {f"`{name}`": [case for case in cases if case.name == name] for name in names}
    rows |= {title: list(filter(belongs, cases)) for title, belongs in SPLITS.items()}
    print_row("change", COLUMNS)
    print_row("---", ["---"] * len(COLUMNS))
    for title, chosen in rows.items():
        print_row(title, figures(chosen))


def print_row(title, cells):
    padded = (cell.rjust(len(column)) for cell, column in zip(cells, COLUMNS, strict=True))
    print(f"| {title:24} |", " | ".join(padded), "|")


def print_worst(cases, count):
    answered = [case for case in cases if not case.answer["refused"]]
    print("\nLargest errors:")
    for case in sorted(answered, key=lambda case: -abs(case.error))[:count]:
        times = "{predicted_s:.1f} s ({low_s:.1f} to {high_s:.1f}), recorded {recorded_s:.1f} s"
        print(f"{case.error:+7.1%} {case.name}={case.value}: true {case.true_s:.1f} s,", end=" ")
        print(f"predicted {times.format(**case.answer)}\n        {case.setup}")


def print_refusals(cases):
    print("\nRefused:")
    for case in cases:
        if reason := case.answer["refused"]:
            print(f"seed {case.setup.scenario.seed}, {case.name}={case.value}: {reason}")


def seed_range(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seeds", nargs="+", type=seed_range, help="such as 7, or 0-19")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep analysed runs and truths for next time"
    )
    parser.add_argument("--only", default="", metavar="PATTERN", help="ask only about changes of such a name")
    parser.add_argument("--worst", type=int, default=10, metavar="N", help="how many errors to list")
    parser.add_argument("--refusals", action="store_true", help="list the refused cases and the reasons")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        keep_dir = (arguments.keep or Path(scratch)).resolve()
        seeds = sorted(set().union(*arguments.seeds))
        cases = [case for seed in seeds for case in cases_of(seed, keep_dir, arguments.only)]
    print_table(cases)
    print_worst(cases, arguments.worst)
    if arguments.refusals:
        print_refusals(cases)


if __name__ == "__main__":
    main()
