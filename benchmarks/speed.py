"""Rollscope beside the two legacy scripts, on simulated runs of 512 trajectories on 8 engines.

python benchmarks/speed.py LEGACY_DIR [--long]
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from processes import Cost, machine, measure, median, rollscope_run, size_mb

from rollscope._simulate import LEGACY, RunWriter, Scenario

# The analyser's own main() has its paths in the source.
_CALL_ANALYSER = (
    "import sys; sys.path.insert(0, sys.argv[1]); from legacy_analyzer import VLLMPerformanceAnalyzer;"
    "VLLMPerformanceAnalyzer('.', 'request_statistics.csv').analyze(sys.argv[2])"
)
_REPEATS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("legacy_dir", type=Path, help="the folder of legacy_trace.py and legacy_analyzer.py")
    parser.add_argument("--iterations", type=int, default=100)
    parser.add_argument("--long", action="store_true", help="also ten times as many (needs 25 GB of disk)")
    options = parser.parse_args()
    print(machine())

    with tempfile.TemporaryDirectory() as scratch:
        run_dir = Path(scratch, "run")
        writer = RunWriter(run_dir, Scenario(trajectories=512, engines=8), LEGACY)
        writer.land(options.iterations)
        print(f"\n{options.iterations:,} iterations, {size_mb(run_dir):,.0f} MB")
        legacy = _legacy(options.legacy_dir.resolve(), run_dir, Path(scratch))
        whole, one_more = _rollscope(writer, run_dir, Path(scratch, "out"), _REPEATS)
        print(f"from scratch: {legacy.wall_s / whole.wall_s:.1f} times as fast as the legacy scripts")
        print(f"one more iteration: {legacy.wall_s / one_more.wall_s:.1f} times as fast as they are")
        if options.long:
            writer.land(9 * options.iterations - _REPEATS)
            print(f"\n{10 * options.iterations:,} iterations, {size_mb(run_dir):,.0f} MB")
            long_whole, long_one_more = _rollscope(writer, run_dir, Path(scratch, "out"), 1)
            print(f"from scratch: {long_whole.wall_s / whole.wall_s:.1f} times the time of the short run")
            print(f"one more iteration: {long_one_more.wall_s / one_more.wall_s:.2f} times the short run")


def _legacy(legacy_dir: Path, run_dir: Path, scratch: Path) -> Cost:
    trace, table = run_dir / "trajectory_tracing.json", scratch / "legacy.csv"
    tracing = measure([sys.executable, "-B", legacy_dir / "legacy_trace.py"], run_dir)
    analysis = measure([sys.executable, "-B", "-c", _CALL_ANALYSER, legacy_dir, table], run_dir)
    # The scripts swallow their errors; these calls fail if they wrote nothing.
    trace.unlink()
    table.unlink()
    both = Cost(
        tracing.wall_s + analysis.wall_s,
        tracing.cpu_s + analysis.cpu_s,
        max(tracing.peak_mb, analysis.peak_mb),
    )
    print(f"  the two legacy scripts {both}", flush=True)
    return both


def _rollscope(writer: RunWriter, run_dir: Path, out_dir: Path, runs_from_scratch: int) -> tuple[Cost, Cost]:
    def from_scratch() -> Cost:
        shutil.rmtree(out_dir, ignore_errors=True)
        return rollscope_run(run_dir, out_dir)

    def one_more() -> Cost:
        writer.land()
        return rollscope_run(run_dir, out_dir)

    print(f"  from scratch           {(whole := median(from_scratch, runs_from_scratch))}", flush=True)
    print(f"  nothing new            {rollscope_run(run_dir, out_dir)}", flush=True)
    print(f"  one more iteration     {(further := median(one_more, _REPEATS))}", flush=True)
    return whole, further


if __name__ == "__main__":
    main()
