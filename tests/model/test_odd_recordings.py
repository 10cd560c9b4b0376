"""Ticks that no sane engine writes must give an answer or a refusal, never a crash, a hang or a NaN."""

import math
import random
import tempfile
import warnings
from pathlib import Path

import pytest

from rollscope._model.refusal import RefusalError
from support.examples import seeds
from support.handmade import write_lines
from support.modelling import ask, predictor_of_run
from support.timed_steps import step

CHANGES = [
    *({}, {"engines": 1}, {"engines": 7}, {"max_num_seqs": 1}, {"kv_tokens": 2500}, {"concurrency": 1}),
    *({"max_num_batched_tokens": 50}, {"prefix_cache": "on"}, {"max_tokens": 1}, {"tool_scale": 0}),
    *({"router": "cache_aware", "barrier": "off"}, {"keep_groups": 0.01}, {"concurrency": "none"}),
]


def odd_steps(draw):
    def some(*options):
        """Either one value throughout, or a mixture."""
        picked = draw.sample(options, draw.randint(1, len(options)))
        return lambda: draw.choice(picked)

    ticks = ("add", "schedule", "prefill_done", "finish")
    address, shows = some("a", "b", "c"), some(ticks, (ticks[0], *ticks[2:]))
    prompt, output, group = some(1, 100, 2000), some(1, 2, 300), some(None, "g", "h")
    queue, prefill, decode, env = some(0, 0.5, 40), some(1e-5, 0.1, 3), some(0, 1e-5, 2, 50), some(None, 0, 9)
    start, overlap, cached = some(0, 3, 100), some(0, 0, 0.9), some(None, 0, 1)
    for app in range(draw.choice([1, 4, 20, 60])):
        at, of_group = start(), group()
        for number in range(draw.choice([1, 3, 15])):
            times = {"queue": queue(), "prefill": prefill(), "decode": decode(), "env": env()}
            sizes = {"prompt_len": prompt(), "output_len": output(), "cached_len": cached()}
            yield step(
                f"t{app}",
                number,
                at,
                shows=shows(),
                address=address(),
                prompt_group=of_group,
                **times,
                **sizes,
            )
            at += sum(filter(None, times.values())) * (1 - overlap())


@pytest.mark.parametrize("seed", [*seeds(8), 113])
def test_any_ticks_give_an_answer_or_a_reason(seed):
    with (
        tempfile.TemporaryDirectory() as run_dir,
        warnings.catch_warnings(action="error", category=RuntimeWarning),
    ):
        write_lines(Path(run_dir, "steps.jsonl"), list(odd_steps(random.Random(seed))))
        try:
            predictor = predictor_of_run(run_dir)
        except RefusalError as error:
            assert error.reason["key"].startswith("refusals.")
            return
        answers = [ask(predictor, **change) for change in CHANGES]
    for answer in answers:
        figures = [answer[name] for name in ("low_s", "predicted_s", "high_s")]
        assert (
            figures == [None] * 3
            if answer["reason"]
            else 0 <= figures[0] <= figures[1] <= figures[2] < math.inf
        )
