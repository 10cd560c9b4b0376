"""Predict a change on real llama.cpp servers, then make it. It needs two idle cores and 20 minutes.

    eval "$(.ci/install-llama)"; python benchmarks/whatif_llama.py [--seed N] [--repeat N] [--keep DIR]

The probe replays one small agent workload on each set-up. Each run is then asked about the others.
"""

import argparse
import random
import sys
import tempfile
from contextlib import ExitStack
from itertools import permutations, product
from pathlib import Path
from statistics import fmean, stdev

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rollscope._base.words import say
from rollscope._diagnose.modelling import predictor_of
from rollscope._model.answers import refusal
from rollscope._model.stated import Stated
from support.handmade import write_lines
from support.llama_server import llama_server
from support.pipeline import analyse, command
from support.written_steps import written_steps

SETUPS = {
    "one-server-4-slots": {"engines": 1, "max_num_seqs": 4},
    "two-servers-4-slots": {"engines": 2, "max_num_seqs": 4},
    "one-server-2-slots": {"engines": 1, "max_num_seqs": 2},
    "one-server-8-slots": {"engines": 1, "max_num_seqs": 8},
}


def workload(seed):
    """Steps of 12 trajectories in groups of 4. They end at different times, so every batch size shows."""
    draw = random.Random(seed)
    for trajectory in range(12):
        tick, prompt_len = 1.8e9, 32 + 8 * (trajectory // 4)
        for step in range(draw.randint(1, 8)):
            output_len, tool_s = round(draw.lognormvariate(2.8, 0.4)), draw.uniform(0.2, 3)
            yield {
                "app_id": f"t{trajectory}",
                "step": step,
                "iteration": 1,
                "prompt_group": trajectory // 4,
                "address": "recorded",
                "prompt_len": prompt_len,
                "output_len": output_len,
                "vllm_start_tick": tick,
                "vllm_end_tick": tick + 1,
                "env_start_tick": tick + 1,
                "env_end_tick": tick + 1 + tool_s,
            }
            tick, prompt_len = tick + 1 + tool_s, prompt_len + output_len + draw.randint(5, 15)


def really_run(source, folder, engines, max_num_seqs):
    """The steps of one run, on servers that have just started."""
    if not folder.exists():
        with ExitStack() as stack:
            logs = (folder.with_suffix(f".{number}.txt") for number in range(engines))
            urls = [stack.enter_context(llama_server(log, max_num_seqs)).url for log in logs]
            status, printed = command("probe", *urls, "--replay", source, "--iteration", 1, "-o", folder)
        assert status == 0, printed
    return written_steps(folder)


def run_in_turns(source, folder, repeat):
    """Each set-up with its analysed runs. They take turns, as the machine's speed drifts."""
    steps = {name: [] for name in SETUPS}
    for turn, name in product(range(1, repeat + 1), SETUPS):
        steps[name] += (
            each | {"iteration": turn}
            for each in really_run(source, folder / f"{name}-{turn}", **SETUPS[name])
        )
    for name, setup in SETUPS.items():
        (folder / name).mkdir(exist_ok=True)
        write_lines(folder / name / "steps.jsonl", steps[name])
        yield setup, analyse(folder / name)


def measured(run):
    durations_s = [each["duration_s"] for each in run.summary["iterations"]]
    return fmean(durations_s), f"{fmean(durations_s):.1f} s ± {stdev(durations_s) / fmean(durations_s):.1%}"


def prediction(recorded, change, real_s):
    """What `rollscope whatif` works out, even where it then refuses to say it."""
    estimates = [
        predictor_of(
            recorded.out_dir, str(each["iteration"]), each["start_tick"], each["duration_s"], Stated()
        ).estimate_or_reason(change)
        for each in recorded.summary["iterations"]
    ]
    predicted_s, low_s, high_s = (
        fmean(getattr(each, name) for each in estimates) for name in ("predicted_s", "low_s", "worst_s")
    )
    verdict = say(reason) if (reason := refusal(estimates)) else "Answered."
    return f"{predicted_s:.1f} s ({low_s:.1f} to {high_s:.1f}), {predicted_s / real_s - 1:+.1%}. {verdict}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=2, help="of the workload")
    parser.add_argument("--repeat", type=int, default=5, help="runs of each set-up")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the runs there, and use those that it has"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        (folder / "workload").mkdir(parents=True, exist_ok=True)
        write_lines(folder / "workload" / "steps.jsonl", list(workload(options.seed)))
        source = analyse(folder / "workload").out_dir
        runs = list(run_in_turns(source, folder, options.repeat))
        for setup, run in runs:
            print(f"{setup}: {measured(run)[1]}, the standard deviation between runs")
        for (before, recorded), (after, changed) in permutations(runs, 2):
            if len(change := after.items() - before.items()) == 1:
                print(
                    f"{before} to {dict(change)}:", prediction(recorded, dict(change), measured(changed)[0])
                )


if __name__ == "__main__":
    main()
