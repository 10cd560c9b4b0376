"""Small runs written step by step, whose right answers can be worked out by hand."""

import json

EPOCH = 1_800_000_000


def step(app_id, number, start, *, route=0.0, queue=0.0, prefill=0.25, decode=1.0, env=None, **fields):
    """A line of a steps file. Times are in seconds; each iteration starts 1,000 s after the one before."""
    fields = {"iteration": 1, "address": "engine-a:1", "prompt_len": 100, "output_len": 11} | fields
    called = EPOCH + 1000 * fields["iteration"] + start
    added = called + route
    first_token = added + (queue or 0) + prefill
    finished = first_token + decode
    line = {
        "app_id": app_id,
        "step": number,
        "vllm_start_tick": called,
        "route_tick": added,
        "add_tick": added,
        "schedule_tick": None if queue is None else added + queue,
        "prefill_done_tick": first_token,
        "finish_tick": finished,
        "vllm_end_tick": finished,
    }
    if env is not None:
        line |= {"env_start_tick": finished, "env_end_tick": finished + env}
    return {name: value for name, value in (line | fields).items() if value is not None}


def write_steps(run_dir, steps):
    run_dir.mkdir(parents=True, exist_ok=True)
    (run_dir / "steps.jsonl").write_text("".join(json.dumps(line) + "\n" for line in steps))
    return run_dir
