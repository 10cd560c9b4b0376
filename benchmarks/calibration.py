"""How often the diagnosis is right, and how far its what-ifs are off, on runs whose truth is known.

    python benchmarks/calibration.py [faults] [healthy] [rough] [what_ifs] [--only PATTERN]

It prints the figures of docs/diagnosis.md, and exits with 1 if any case is right in under 95% of the seeds.
"""

import argparse
import math
import re
import statistics
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rollscope._simulate import Scenario, simulate
from support.diagnosing import diagnose_scenario, diagnose_steps
from support.planted_faults import FALSE_ALARMS, PLANTED, is_reported, planted
from support.rough_fleet import rough_steps

HEALTHY = {
    "8 engines, sticky, 6 iterations": {"iterations": 6},
    "2 engines, least loaded": {"iterations": 1, "engines": 2, "routing": "least_loaded"},
    "32 engines, random": {"iterations": 1, "engines": 32, "routing": "random"},
}
ROUGH = {
    "healthy, dealt at random": ({}, set()),
    "healthy, 32 engines": ({"engines": 32}, set()),
    "one engine 1.5 times slower": ({"slow": 1.5}, {"slow_engine"}),
    "one engine with 3 times its share": ({"favoured": 3}, {"load_imbalance"}),
}
# The estimate, the faults of the run, and the change that gives the true answer.
WHAT_IFS = [
    ("no_queue", {"queue_bound": 4}, lambda measured: {"no_queue": True}),
    ("no_env", {}, lambda measured: {"no_env": True}),
    ("no_env", {"env_bound": 20}, lambda measured: {"no_env": True}),
    ("env_capped_at_p95", {"slow_tool": 60}, lambda measured: {"env_cap_s": measured["env_p95_s"]}),
    ("no_slow_engine", {"slow_engine": 1.5}, lambda measured: {"faults": {}}),
    ("first_90_percent", {"long_tail": 6}, None),
]


def faults():
    for name in PLANTED:
        yield name, lambda seed, size, name=name: is_reported(name, *planted(name, seed, size))


def healthy():
    def is_quiet(seed, size, options):
        return not FALSE_ALARMS & diagnose_scenario(Scenario(seed=seed, trajectories=size, **options)).kinds

    for name, options in HEALTHY.items():
        yield name, lambda seed, size, options=options: is_quiet(seed, size, options)


def rough():
    def is_right(seed, size, options, kinds):
        findings = diagnose_steps(rough_steps(seed, size, **options)).findings
        alarms = {(each["kind"], each["subject"]) for each in findings if each["kind"] in FALSE_ALARMS}
        return alarms == {(kind, "engine-0") for kind in kinds}

    for name, case in ROUGH.items():
        yield name, lambda seed, size, case=case: is_right(seed, size, *case)


def count_right(cases, seeds, sizes):
    """Print a row for each case, and return whether all are right often enough."""
    passes = True
    for name, is_right in cases:
        counts = [sum(is_right(seed, size) for seed in seeds) for size in sizes]
        passes &= min(counts) >= 0.95 * len(seeds)
        print_row(name, *(f"{count} of {len(seeds)}" for count in counts))
    return passes


def what_if_error(name, scenario, change):
    (measured,) = diagnose_scenario(scenario).iterations
    (truth,) = simulate(replace(scenario, **change(measured)) if change else scenario)
    ends = sorted(trajectory.end_tick - truth.start_tick for trajectory in truth.trajectories)
    true_s = ends[-1] if change else ends[math.ceil(0.9 * len(ends)) - 1]
    return measured["what_if_s"][name] / true_s - 1


def measure_what_ifs(seeds, sizes):
    for name, planted_faults, change in WHAT_IFS:
        cells = []
        for size in sizes:
            runs = (Scenario(seed=s, trajectories=size, iterations=1, faults=planted_faults) for s in seeds)
            errors = [what_if_error(name, scenario, change) for scenario in runs]
            cells.append(f"{statistics.median(errors):+.1%} ({min(errors):+.1%} to {max(errors):+.1%})")
        run = ", ".join(f"{fault}={strength}" for fault, strength in planted_faults.items()) or "healthy"
        print_row(f"`{name}`, {run}", *cells)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    counted = {"faults": faults, "healthy": healthy, "rough": rough}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[*counted, "what_ifs"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--sizes", type=int, nargs="+", default=[64, 512], help="trajectories an iteration")
    parser.add_argument("--only", default="", help="count only the cases whose name matches this pattern")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {*counted, "what_ifs"}:
        parser.error(f"there is no part {unknown.pop()}")
    seeds, passes = range(arguments.seeds), True
    for part in arguments.parts:
        print()
        print_row(part, *(f"{size} trajectories" for size in arguments.sizes))
        print_row(*["---"] * (1 + len(arguments.sizes)))
        if part in counted:
            cases = [case for case in counted[part]() if re.search(arguments.only, case[0])]
            passes &= count_right(cases, seeds, arguments.sizes)
        else:
            measure_what_ifs(seeds, arguments.sizes)
    return 0 if passes else 1


if __name__ == "__main__":
    sys.exit(main())
