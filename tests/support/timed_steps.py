"""Lines of a steps file, from the seconds that each phase takes."""

from support.handmade import T0

_ENGINE_TICKS = ("add", "schedule", "prefill_done", "finish")


def step(
    app_id, number=0, at=0, *, route=0, queue=0, prefill=0, decode, env=None, shows=_ENGINE_TICKS, **fields
):
    """A call `at` seconds into its iteration, with 10 tokens to decode. `shows` picks the engine's ticks."""
    start = T0 + 10_000 * (fields.get("iteration", 1) - 1) + at
    add = start + route
    ticks = (add, add + queue, add + queue + prefill, end := add + queue + prefill + decode)
    line = {
        "iteration": 1,
        "app_id": app_id,
        "step": number,
        "address": "e",
        "prompt_len": 100,
        "output_len": 11,
    }
    line |= {"vllm_start_tick": start, "vllm_end_tick": end}
    line |= {f"{name}_tick": tick for name, tick in zip(_ENGINE_TICKS, ticks, strict=True) if name in shows}
    if env is not None:
        line |= {"env_start_tick": end, "env_end_tick": end + env}
    return line | fields
