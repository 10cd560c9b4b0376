"""Steps in, figures out. Every expected value is worked out by hand."""

import pytest

from support.diagnosing import diagnose_steps
from support.handmade import T0
from support.timed_steps import step

approx = pytest.approx
NO_PHASES = dict.fromkeys(
    ["before_start", "route", "queue", "prefill", "decode", "llm_unsplit", "env", "other"], 0
)


@pytest.fixture(scope="module")
def three():
    """`a` runs from 1 to 20, `b` from 0 to 16 and `c` from 0 to 4."""
    steps = [
        step("a", 0, 1, route=0.5, queue=4, prefill=1, decode=2, env=1.5, tool="grep", prompt_group="x"),
        step("a", 1, 11, queue=2, prefill=1, decode=5, env=1, tool="grep", prompt_group="x", reward=1),
        step(
            "b", 0, 0, prefill=1, decode=3, env=12, tool="web", address="f", terminal_reason="DONE", reward=0
        ),
        step("c", 0, 0, prefill=1, decode=2, env=1, tool="grep", prompt_group="x", terminal_reason="DONE"),
    ]
    return diagnose_steps(steps, tables=["trajectories", "engines", "iterations"])


def test_the_critical_trajectory_s_phases_add_up_to_the_duration(three):
    (iteration,) = three.iterations
    assert (iteration["duration_s"], iteration["critical_app_id"]) == (20, "a")
    assert (iteration["start_tick"], iteration["trajectories"], iteration["requests"]) == (T0, 3, 4)
    assert iteration["critical_path_s"] == NO_PHASES | {
        "before_start": 1,
        "route": 0.5,
        "queue": 6,
        "prefill": 2,
        "decode": 7,
        "env": 2.5,
        "other": 1,
    }
    assert iteration["waiting_share"] == approx(1 - (20 + 16 + 4) / 3 / 20, abs=1e-6)
    assert iteration["phases_s"]["decode"] == 4


def test_another_trajectory_becomes_critical_under_a_what_if(three):
    (iteration,) = three.iterations
    assert iteration["env_p95_s"] == approx(1.5 + 0.85 * 10.5)
    assert iteration["what_if_s"] == {
        "no_queue": 16,  # `a` would end at 14
        "no_env": 17.5,
        "env_capped_at_p95": 20,
        "no_slow_engine": 20,
        "first_90_percent": 20,  # 90% of three, rounded up, is all
    }


def test_outcomes_groups_and_tools(three):
    (iteration,) = three.iterations
    assert (iteration["terminal_reasons"], iteration["mean_reward"]) == ({"DONE": 2}, 0.5)
    assert [each["app_id"] for each in iteration["slowest_trajectories"]] == ["a", "b", "c"]
    assert iteration["slowest_groups"] == [{"prompt_group": "x", "mean_duration_s": 11.5}]
    assert iteration["slowest_tools"] == [
        {"tool": "web", "calls": 1, "total_s": 12, "longest_s": 12},
        {"tool": "grep", "calls": 3, "total_s": 3.5, "longest_s": 1.5},
    ]


def test_the_tables(three):
    columns = ["app_id", "start_s", "end_s", "duration_s", "steps", "output_tokens", "is_critical"]
    assert three.tables["trajectories"][columns].to_numpy().tolist() == [
        ["a", 1, 20, 19, 2, 22, True],
        ["b", 0, 16, 16, 1, 11, False],
        ["c", 0, 4, 4, 1, 11, False],
    ]
    columns = ["address", "requests", "busy_s", "queued_request_s", "idle_share", "idle_from_s", "tpot_ms"]
    assert three.tables["engines"][columns].to_numpy().tolist() == [
        ["e", 3, 12, 6, approx(0.4), 19, approx(300)],
        ["f", 1, 4, 0, approx(0.8), 4, approx(300)],
    ]
    columns = ["iteration", "duration_s", "critical_queue_s", "what_if_no_queue_s"]
    assert three.tables["iterations"][columns].to_numpy().tolist() == [[1, 20, 6, 16]]


def test_the_tail_is_what_follows_90_percent_rounded_up():
    ends = [*range(1, 11), 50]
    found = diagnose_steps([step(f"t{end:02}", decode=end) for end in ends], tables=["trajectories"])
    (iteration,) = found.iterations
    assert (iteration["what_if_s"]["first_90_percent"], iteration["tail_share"]) == (10, 0.8)
    assert found.tables["trajectories"]["is_tail"].tolist() == [False] * 10 + [True]
    assert found.only("long_tail")["cost_s"] == 40


def test_a_time_out_at_p95_cuts_only_the_longer_calls():
    steps = [step(f"t{n}", decode=1, env=2) for n in range(20)] + [step("stuck", decode=1, env=60)]
    found = diagnose_steps(steps)
    assert found.iterations[0]["what_if_s"]["env_capped_at_p95"] == 3
    assert found.only("env_bound")["evidence"]["saved_by_cap_s"] == 58


def test_overlapping_steps_of_a_tree_search_count_once():
    steps = [step("a", 0, 0, prefill=1, decode=5), step("a", 1, 2, queue=3, prefill=2, decode=3)]
    (iteration,) = diagnose_steps(steps).iterations
    assert iteration["critical_path_s"] == NO_PHASES | {"prefill": 1 + 1, "decode": 5 + 3, "env": None}


def test_without_engine_ticks_the_call_is_unsplit_and_what_ifs_are_unknown():
    found = diagnose_steps([step("a", queue=3, prefill=1, decode=2, shows=())], tables=["engines"])
    (iteration,) = found.iterations
    unknown = dict.fromkeys(("route", "queue", "prefill", "decode", "env"))
    assert iteration["critical_path_s"] == NO_PHASES | {"llm_unsplit": 6} | unknown
    assert iteration["phases_s"] == iteration["critical_path_s"]
    assert [name for name, value in iteration["what_if_s"].items() if value is not None] == [
        "first_90_percent"
    ]
    assert {"engine_phases", "tool_times"} <= found.gaps.keys()
    assert found.tables["engines"][["busy_s", "queued_request_s", "preemptions"]].isna().all(axis=None)


def test_without_a_schedule_tick_the_queue_is_unknown():
    found = diagnose_steps([step("a", queue=3, prefill=1, decode=2, shows=("add", "prefill_done", "finish"))])
    (iteration,) = found.iterations
    unknown = dict.fromkeys(("queue", "prefill", "env"))
    assert iteration["critical_path_s"] == NO_PHASES | {"llm_unsplit": 4, "decode": 2} | unknown
    assert iteration["what_if_s"]["no_queue"] is None
    assert "queue" in found.gaps
    assert not found.findings


def test_an_iteration_without_any_time_is_counted_and_nothing_more():
    found = diagnose_steps([step("a", decode=2), {"iteration": 2, "app_id": "b", "step": 0}])
    untimed = found.iterations[1]
    assert (untimed["trajectories"], untimed["requests"]) == (1, 1)
    assert untimed["duration_s"] is untimed["critical_path_s"] is untimed["waiting_share"] is None
    assert set(untimed["what_if_s"].values()) == {None}
    assert found.gaps["times"] == ["2"]
