"""What the recorder writes comes out of the workflow, joined to the engine's own records."""

import json
import time

import pytest

from pipeline import analyse
from rollscope.record import Recorder


def test_steps_are_joined_to_the_engine_by_request_id(tmp_path):
    recorder = Recorder(tmp_path)
    for iteration in (1, 2):
        engine_records = {}
        for app_id in (0, 1):  # as in many loops, a trajectory's name comes up in every iteration
            with recorder.trajectory(app_id, iteration=iteration) as trajectory:
                with trajectory.llm("engine:1") as call:
                    now = time.time()
                    time.sleep(0.004)
                with trajectory.tool("search"):
                    pass
                with pytest.raises(TimeoutError), trajectory.llm("engine:1"):
                    raise TimeoutError
            ticks = {"add": 0, "schedule": 0.001, "prefill_done": 0.002, "finish": 0.003}
            engine_records[f"chatcmpl-{call.request_id}"] = {
                **{f"{name}_tick": now + offset for name, offset in ticks.items()},
                "prompt_len": 10 * iteration + app_id,
                "output_len": 2,
            }
        (tmp_path / f"vllm_schedule_{iteration}_7.json").write_text(json.dumps({"request": engine_records}))

    requests = analyse(tmp_path).requests.sort_values(["iteration", "app_id"])
    answered, failed = (requests[requests["step"] == step] for step in (0, 1))
    assert list(answered["prompt_len"]) == [10, 11, 20, 21]
    assert list(answered["queue_ms"]) == pytest.approx([1] * 4, abs=0.001)
    assert list(answered["tool"]) == ["search"] * 4
    assert (
        list(zip(failed["status"], failed["error"], strict=True))
        == [("no_engine_record", "TimeoutError")] * 4
    )
