"""Predict a change on real llama.cpp servers, then make it and measure. It needs two idle cores and a quarter of an hour.

    eval "$(.ci/install-llama)"; python benchmarks/whatif_llama.py [--seed N] [--repeat N] [--keep DIR]

The probe replays one small agent workload on one server with 4 slots. `rollscope whatif` sees only that run.
"""

import argparse
import json
import random
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, stdev

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.handmade import write_lines
from support.llama_server import llama_server
from support.pipeline import analyse, command

RECORDED = {"engines": 1, "max_num_seqs": 4}
CHANGES = [{"engines": 2}, {"max_num_seqs": 2}, {"max_num_seqs": 8}]


def workload(seed):
    """Steps of 12 trajectories in groups of 4. They end at different times, so that the run shows every batch size."""
    draw = random.Random(seed)
    for trajectory in range(12):
        tick, prompt_len = 1.8e9, 32 + 8 * (trajectory // 4)
        for step in range(draw.randint(1, 8)):
            output_len, tool_s = round(draw.lognormvariate(2.8, 0.4)), draw.uniform(0.2, 3)
            yield {
                **{"app_id": f"t{trajectory}", "step": step, "iteration": 1, "prompt_group": trajectory // 4},
                **{"address": "recorded", "prompt_len": prompt_len, "output_len": output_len},
                **{"vllm_start_tick": tick, "vllm_end_tick": tick + 1},
                **{"env_start_tick": tick + 1, "env_end_tick": tick + 1 + tool_s},
            }
            tick, prompt_len = tick + 1 + tool_s, prompt_len + output_len + draw.randint(5, 15)


def really_run(source, folder, repeat, engines, max_num_seqs):
    if folder.exists():
        return analyse(folder)
    with ExitStack() as stack:
        logs = (folder.with_suffix(f".{number}.txt") for number in range(engines))
        urls = [stack.enter_context(llama_server(log, max_num_seqs)).url for log in logs]
        status, printed = command(
            "probe", *urls, "--replay", source, "--iteration", 1, "--repeat", repeat, "-o", folder
        )
    assert status == 0, printed
    return analyse(folder)


def measured(run):
    durations_s = [each["duration_s"] for each in run.summary["iterations"]]
    return fmean(durations_s), f"{fmean(durations_s):.1f} s ± {stdev(durations_s) / fmean(durations_s):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="of the workload")
    parser.add_argument("--repeat", type=int, default=4, help="runs of each set-up")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the runs there, and use those that it has"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        (folder / "workload").mkdir(parents=True, exist_ok=True)
        write_lines(folder / "workload" / "steps.jsonl", list(workload(options.seed)))
        source = analyse(folder / "workload").out_dir
        recorded = really_run(source, folder / "recorded", options.repeat, **RECORDED)
        print(f"recorded: {measured(recorded)[1]} (the standard deviation between runs)", flush=True)
        for change in CHANGES:
            (spelled,) = (f"{name}={value}" for name, value in change.items())
            answer = json.loads(command("whatif", recorded.out_dir, spelled, "--format", "json")[1])[1]
            real_s, shown = measured(
                really_run(source, folder / spelled, options.repeat, **RECORDED | change)
            )
            if answer["refused"]:
                print(f"{spelled}: took {shown}; refused: {answer['refused']}", flush=True)
                continue
            predicted_s, low_s, high_s = (
                answer[name] / options.repeat for name in ("predicted_s", "low_s", "high_s")
            )
            prediction = f"{predicted_s:.1f} s ({low_s:.1f} to {high_s:.1f})"
            print(
                f"{spelled}: took {shown}; predicted {prediction}, {predicted_s / real_s - 1:+.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
