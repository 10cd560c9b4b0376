"""`--replay` sends a recorded iteration's shape."""

import json

import pytest

from support.fake_engine import FIRST_TOKEN_ID, FakeEngine, sleep_metrics
from support.pipeline import analyse
from support.written_steps import written_steps

EPOCH = 1_800_000_000

# iteration, app, group, step, engine, start, prompt and output tokens, tool seconds; calls take 1 s.
RECORDED = [
    (5, "a", "g", 0, "x:1", 0, 10, 3, 0.05),
    (5, "a", "g", 1, "y:1", 1.05, 20, 2, 0.02),
    (5, "a", "g", 2, "y:1", 2.07, 15, 1, None),
    (5, "b", "g", 0, "x:1", 0.1, 10, 4, None),
    (5, "b", "g", 1, "x:1", 1.1, None, None, None),
    (5, "c", "h", 0, "x:1", 0, 10, 5, None),
    (6, "d", "g", 0, "x:1", 100, None, None, None),
    (7, "first_try", "g", 0, "x:1", 200, 7, 1, None),
    (8, "e", "g", 0, "x:1", 300, 7, 1, None),
    (7, "second_try", "g", 0, "x:1", 400, 7, 1, None),
]


def recorded_line(iteration, app_id, group, step, address, start, prompt_len, output_len, tool_s):
    line = {"iteration": iteration, "app_id": app_id, "prompt_group": group, "step": step, "address": address}
    end = EPOCH + start + 1
    line |= {"prompt_len": prompt_len, "output_len": output_len}
    line |= {"vllm_start_tick": end - 1, "vllm_end_tick": end}
    if tool_s:
        line |= {"tool": "search", "env_start_tick": end, "env_end_tick": end + tool_s}
    return json.dumps(line) + "\n"


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("recorded")
    (run_dir / "steps.jsonl").write_text("".join(recorded_line(*row) for row in RECORDED))
    return analyse(run_dir).out_dir


def by_step(run_dir):
    return {f"{step['app_id']}{step['step']}": step for step in written_steps(run_dir)}


def test_lengths_and_waits_are_the_recorded_ones(analysis, engine, probe_command, tmp_path):
    status, printed = probe_command(engine.url, "--replay", analysis, "--iteration", 5)
    assert status == 0
    assert "5 requests, leaving out 1 without token counts" in printed

    steps = by_step(tmp_path)
    assert {name: (step["prompt_len"], step["output_len"]) for name, step in steps.items()} == {
        "a0": (10, 3),
        "a1": (20, 2),
        "a2": (15, 1),
        "b0": (10, 4),
        "c0": (10, 5),
    }
    assert all(body["ignore_eos"] for body in engine.bodies)
    first = steps["a0"]
    assert (first["iteration"], first["prompt_group"], first["tool"]) == (5, "g", "search")
    assert first["env_end_tick"] - first["env_start_tick"] > 0.049
    assert first["env_end_tick"] <= steps["a1"]["vllm_start_tick"]
    assert "env_start_tick" not in steps["a2"]
    assert steps["b0"]["vllm_start_tick"] - (tmp_path / "probe.json").stat().st_mtime > 0.099


def test_prompts_share_and_grow_prefixes_as_an_agents_do(analysis, engine, probe_command):
    probe_command(engine.url, "--replay", analysis, "--iteration", 5)
    prompts = {body["max_tokens"]: body["prompt"] for body in engine.bodies}
    a0, a1, a2, b0, c0 = (prompts[output_len] for output_len in (3, 2, 1, 4, 5))
    assert a0 == b0 != c0
    assert a1[:13] == [*a0, FIRST_TOKEN_ID, FIRST_TOKEN_ID + 1, FIRST_TOKEN_ID + 2]
    assert a2[:10] == a0
    assert a2[10] != FIRST_TOKEN_ID  # the context was cut


def test_as_many_engines_as_were_recorded_each_play_one(analysis, engine, peer, probe_command, tmp_path):
    probe_command(engine.url, peer.url, "--replay", analysis, "--iteration", 5)
    on_peer = {name for name, step in by_step(tmp_path).items() if step["address"] == peer.address}
    assert on_peer == {"a1", "a2"}


def test_another_number_of_engines_share_the_trajectories(analysis, engine, peer, probe_command, tmp_path):
    with FakeEngine() as third:
        probe_command(engine.url, peer.url, third.url, "--replay", analysis, "--iteration", 5)
    assert {(step["app_id"], step["address"]) for step in written_steps(tmp_path)} == {
        ("a", engine.address),
        ("b", peer.address),
        ("c", third.address),
    }


@pytest.mark.parametrize(("options", "app_id"), [((), "second_try"), (("--attempt", 1), "first_try")])
def test_the_last_attempt_is_the_default(analysis, engine, probe_command, tmp_path, options, app_id):
    probe_command(engine.url, "--replay", analysis, "--iteration", 7, *options)
    assert [step["app_id"] for step in written_steps(tmp_path)] == [app_id]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--iteration 4", "has no iteration 4: its iterations are 5 to 8"),
        ("--iteration 5 --attempt 2", "has no attempt 2 of iteration 5"),
        ("--iteration 6", "no request of iteration 6 has token counts"),
        ("--iteration 5 {dead_address}", "a replay needs every engine"),
    ],
)
def test_what_cannot_be_replayed_is_refused(analysis, engine, dead_address, probe_command, options, cause):
    options = options.format(dead_address=dead_address).split()
    status, printed = probe_command(engine.url, "--replay", analysis, *options)
    assert (status, engine.bodies) == (1, [])
    assert cause in printed


def test_with_one_rank_asleep_nothing_is_sent_to_any_engine(analysis, engine, peer, probe_command):
    peer.pages["/metrics"] = sleep_metrics("awake", "weights_offloaded")
    status, printed = probe_command(engine.url, peer.url, "--replay", analysis, "--iteration", 5)
    assert (status, engine.bodies, peer.bodies) == (1, [], [])
    assert f"{peer.address}: not ready: it is asleep" in printed
