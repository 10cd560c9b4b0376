"""Fit the replay's model to a run in this process, and ask it."""

import tempfile
from pathlib import Path

from rollscope._diagnose.modelling import predictor_of
from rollscope._model.answers import answer
from rollscope._model.stated import Stated
from rollscope._simulate import Layout, write_run
from support.jobs import run_jobs


def predictor_of_run(run_dir, **stated):
    """Of its first iteration."""
    with tempfile.TemporaryDirectory() as out_dir:
        result = run_jobs(run_dir, out_dir=out_dir)
        requests = result.requests[lambda rows: rows.iteration == rows.iteration.min()]
        ticks = requests.filter(regex="^(vllm_start|add|finish|vllm_end|env_end)_tick$")
        start, end = ticks.min().min(), ticks.max().max()
        return predictor_of(
            Path(out_dir), str(requests.iteration.min()), start, end - start, Stated(**stated)
        )


def predictor_of_scenario(scenario, sources=("app_stats", "dumps"), layout=None, **stated):
    with tempfile.TemporaryDirectory() as run_dir:
        write_run(run_dir, scenario, Layout(sources=list(sources), **layout or {}))
        return predictor_of_run(run_dir, **stated)


def ask(predictor, **change):
    return answer(change, ["1"], predictor.model.recording.duration_s, [predictor.estimate_or_reason(change)])
