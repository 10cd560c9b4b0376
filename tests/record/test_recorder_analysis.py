"""What the recorder writes comes out of the workflow, joined to the engine's own records."""

import hashlib
import json
import time

import pytest

from rollscope._prompts.field import _user_text
from rollscope.record import Recorder
from support.pipeline import analyse
from support.written_steps import written_steps


@pytest.mark.parametrize(
    "content", ["Hi", [{"type": "text", "text": "a"}, {"type": "image_url"}, {"type": "text", "text": "b"}]]
)
def test_the_hash_is_of_the_text_that_the_prompt_table_reads(tmp_path, content):
    messages = [{"role": "user", "content": content}, {"role": "user", "content": "later"}]
    with Recorder(tmp_path).trajectory(prompt=messages) as trajectory, trajectory.llm():
        pass
    digest = hashlib.sha256(_user_text(messages, "prompt").encode()).hexdigest()
    assert written_steps(tmp_path)[0]["trajectory_id"].startswith(digest[:32])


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
