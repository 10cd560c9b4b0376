"""The whole workflow on a directory that has only a long driver's log, beside a plain read of it.

python benchmarks/log_speed.py [--gigabytes 2] [--noise N]
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from processes import Cost, machine, measure, median, rollscope_run, size_mb

from rollscope._simulate import Layout, RunWriter, Scenario

_DECODE_LINES = "import sys\nfor line in open(sys.argv[1], errors='replace'): pass"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--noise", type=float, default=Layout().log_noise, help="as simulate's --log-noise")
    options = parser.parse_args()
    print(machine())

    with tempfile.TemporaryDirectory() as scratch:
        run_dir, out_dir = Path(scratch, "run"), Path(scratch, "out")
        layout = Layout(sources=("log",), log_noise=options.noise)
        writer = RunWriter(run_dir, Scenario(trajectories=512, engines=8), layout)
        while (megabytes := size_mb(run_dir)) < 1000 * options.gigabytes:
            writer.land()
        (log,) = writer.files["log"]

        def to_every_output() -> Cost:
            shutil.rmtree(out_dir, ignore_errors=True)
            return rollscope_run(run_dir, out_dir)

        costs = {
            "Python's loop over its lines": median(
                lambda: measure([sys.executable, "-c", _DECODE_LINES, log]), 3
            ),
            "to Parquet and iterations": rollscope_run(run_dir, Path(scratch, "read"), "--until", "catalog"),
            "to every output": median(to_every_output, 3),
        }
        summary = json.loads((out_dir / "summary.json").read_bytes())

    iterations, requests = len(summary["iterations"]), summary["requests"]["total"]
    print(f"{megabytes:,.0f} MB, {iterations} iterations, {requests:,} requests")
    loop_s = next(iter(costs.values())).wall_s
    for name, cost in costs.items():
        print(f"  {name:<29} {cost}  {cost.wall_s / loop_s:4.1f} times the loop")


if __name__ == "__main__":
    main()
