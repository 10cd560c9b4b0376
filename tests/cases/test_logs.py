"""The driver's log as a source: alone, several of them, and beside other files."""

import pytest

from rollscope._workflow import cuts
from support.handmade import (
    ADDRESS,
    AGENT_METRICS,
    T0,
    Call,
    assert_has,
    assert_request,
    begin_marker,
    drawn,
    ids,
    logged,
    marked,
    placement,
    problems_of,
    rows_of,
    trajectory,
    verl_marker,
    write,
    write_app_stats,
    write_csv,
    write_dump,
)
from support.jobs import run_jobs
from support.pipeline import analyse

STATUS = "trajectory performance status"
OTHER_ADDRESS = "192.0.2.2:8000-0"
FIRST, SECOND, THIRD = (
    trajectory(name, at=at) for name, at in [("first", 0), ("second", 100), ("third", 200)]
)
STRADDLING = [Call("straddling", 0, 1), Call("straddling", 1, 101)]
BRANCHES = [Call("tree", at=0), Call("tree", at=0.5)]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    run = tmp_path_factory.mktemp("log")
    partial = trajectory("first_lines_missing", 3)
    ended, split, canceled, folded, retried = map(
        Call, ("router_ended", "split", "canceled", "folded", "retried")
    )
    odd_lines = [
        logged(FIRST),
        FIRST[1].logged(
            4, "trajectory reward, appID: first, tool call reward: 0,res reward: 0.5, final reward: 0.5"
        ),
        FIRST[0].logged(
            4, f"{STATUS}, prompt truncation judge, appID:first, step_idx:5, current step_prompt_length: 9"
        ),
        FIRST[0].logged(4, f"{STATUS}, appID:first, step_idx:0, end_time:{T0} + 1.5, env_time: 77.0"),
        partial[2].lines() + partial[2].totals_line(),
        trajectory("totals_only")[1].totals_line(),
        ended.lines() + ended.router_line("chat end", 2.915),
        Call("split", address=OTHER_ADDRESS).router_line("prefill start")
        + split.router_line("decode start", 0.92)
        + split.agent_lines(),
        canceled.router_line() + canceled.logged(7, "trajectory canceled, appID:canceled, step_idx:0"),
        folded.router_line().replace("\n", " [repeated 7x across cluster]\n") + folded.agent_lines(),
        retried.lines() + Call("retried", address=OTHER_ADDRESS).router_line(after_s=1),
        "Loading:  50%|█████     | 1/2"
        + Call("mid_line").lines().replace("(Agent", "\x1b[36m(Agent").replace("681)", "681)\x1b[0m"),
        *(call.lines() for call in BRANCHES),
        STRADDLING[0].lines(),
    ]
    write(
        run / "logs_1800000000000.log",
        marked(1, *odd_lines),
        marked(2, STRADDLING[1].lines(), STRADDLING[1].totals_line(), logged(SECOND)),
        verl_marker(2),
        THIRD[0].lines(),
        THIRD[1].router_line(),
    )
    write_app_stats(run, 1, [])
    return analyse(run)


def test_a_log_gives_the_agents_side_and_the_lengths(result):
    assert_request(
        result,
        "first--1",
        AGENT_METRICS,
        FIRST[1].agent_ticks(),
        iteration=1,
        address=ADDRESS,
        prompt_len=100,
        output_len=41,
        status="no_engine_record",
        is_estimated=False,
        prompt_group=None,
    )
    assert drawn(result, "App:first")[3:] == [
        ("Router-Wait", 5, 5.1),
        ("LLM-Call", 5.1, 7.92),
        ("Env-Execute", 8, 9),
    ]


def test_other_messages_give_no_step_and_no_timing(result):
    assert [row["env_ms"] for row in rows_of(result, app_id="first")] == [1000, 1000]


def test_a_record_may_begin_in_mid_line(result):
    assert_request(result, "mid_line--0", Call("mid_line").agent_ticks())


def test_the_columns_of_request_statistics_come_from_the_log(result):
    assert_request(
        result,
        "first--0",
        start_time=T0 + 0.1,
        end_time=T0 + 2.92,
        duration_ms=2820,
        router_status="completed",
    )
    assert_request(result, "router_ended--0", AGENT_METRICS, end_time=T0 + 2.915, duration_seconds=2.815)
    assert_request(result, "third--1", start_time=T0 + 205.1, end_time=None, router_status="incomplete")


def test_steps_with_no_lines_are_placed_backwards_from_the_next_tick(result):
    for step, start in [(0, 10 - 2 * 3.92), (1, 10 - 3.92)]:
        assert_request(
            result,
            f"first_lines_missing--{step}",
            AGENT_METRICS,
            is_estimated=True,
            vllm_start_tick=T0 + start,
        )
    assert_request(result, "first_lines_missing--2", is_estimated=False, vllm_start_tick=T0 + 10)


def test_a_totals_line_alone_places_its_steps_backwards_from_itself(result):
    assert_request(result, "totals_only--1", AGENT_METRICS, is_estimated=True, env_end_tick=T0 + 9)
    assert_request(result, "totals_only--0", AGENT_METRICS, vllm_start_tick=T0 + 9 - 2 * 3.92)
    assert result.summary["problems"]["estimated_ticks"] == 4


def test_prefill_and_decode_router_lines_are_one_request(result):
    assert_request(
        result, "split--0", AGENT_METRICS, route_tick=T0 + 0.1, address=ADDRESS, prefill_engine=OTHER_ADDRESS
    )


def test_a_request_that_was_routed_again_is_one_request_on_the_last_engine(result):
    assert_request(result, "retried--0", AGENT_METRICS, address=OTHER_ADDRESS)


def test_a_canceled_call_is_drawn_until_it_was_canceled(result):
    assert_request(result, "canceled--0", llm_ms=None)
    assert drawn(result, "App:canceled") == [("LLM-Call", 0.1, 7)]


def test_each_send_of_a_tree_search_is_a_request(result):
    for row, call in zip(rows_of(result, app_id="tree"), BRANCHES, strict=True):
        assert_has(row, call.agent_ticks())


def test_folded_lines_are_counted_as_lost(result):
    assert_request(result, "folded--0", route_tick=T0 + 0.1)
    assert [problem[:2] for problem in problems_of(result, "folded_log_lines")] == [
        ("logs_1800000000000.log", 6)
    ]


def test_a_trajectory_belongs_to_the_first_end_marker_after_its_last_line(result):
    assert placement(result)[2, 1] == ids(STRADDLING, SECOND)


def test_the_unfinished_tail_is_the_next_iteration(result):
    assert placement(result)[3, 1] == ids(THIRD)
    assert len(result.summary["iterations"]) == 3


def test_a_restart_within_a_log_and_in_a_new_one(tmp_path):
    again, once_more = trajectory("again", at=500), trajectory("once_more", at=900)
    write(
        tmp_path / "b.log",
        marked(1, logged(FIRST)),
        begin_marker(2),
        SECOND[0].lines(),
        marked(2, logged(again)),
    )
    write(tmp_path / "a.log", logged(once_more), verl_marker(2))

    assert placement(run_jobs(tmp_path)) == {
        (1, 1): ids(FIRST),
        (2, 1): ["second--0"],
        (2, 2): ids(again),
        (2, 3): ids(once_more),
    }


def rollout(name, at):
    """A short trajectory and a long one, with their lines in order of time."""
    short, long = trajectory(f"{name}-short", 1, at), trajectory(f"{name}-long", 8, at + 0.5)
    return short + long, (logged(short) + logged(long)).splitlines(keepends=True)


ROLLOUTS = {iteration: rollout(f"it{iteration}", 100 * iteration) for iteration in (1, 2)}
ROLLOUT_IDS = {(iteration, 1): ids(calls) for iteration, (calls, _) in ROLLOUTS.items()}
VERL_LINES = [line for iteration, (_, lines) in ROLLOUTS.items() for line in [*lines, verl_marker(iteration)]]


def assert_rollouts_are_whole(result):
    assert placement(result) == ROLLOUT_IDS
    for calls, _ in ROLLOUTS.values():
        for call in calls:
            assert_request(result, call.id, call.agent_ticks(), is_estimated=False)


@pytest.mark.parametrize(
    "parts",
    [
        [(0, 50), (0, None)],
        [(0, 60), (45, None)],
        [(0, 63), (63, None)],
        [(0, 25), (25, 55), (55, 66), (66, None)],
    ],
    ids=["an earlier copy", "overlapping", "rotated", "rotated so often that some have no marker"],
)
def test_several_logs_give_the_result_of_one(tmp_path, parts):
    for number, (start, stop) in enumerate(parts):
        write(tmp_path / f"driver.{9 - number}.log", *VERL_LINES[start:stop])
    assert_rollouts_are_whole(run_jobs(tmp_path))


def test_a_log_of_the_router_beside_the_agents(tmp_path):
    write(tmp_path / "router.log", *(line for line in VERL_LINES if "chat start" in line))
    write(tmp_path / "agent.log", *(line for line in VERL_LINES if "chat start" not in line))
    assert_rollouts_are_whole(run_jobs(tmp_path))


def test_a_long_log_is_read_in_pieces_with_the_same_result(tmp_path):
    filler = ("." * 1023 + "\n") * (cuts.PIECE_BYTES // 1024 - 4)
    write(tmp_path / "driver.log", filler, *VERL_LINES)
    assert_rollouts_are_whole(run_jobs(tmp_path))


def test_app_stats_wins_over_the_log_and_the_log_over_the_csv_field_by_field(tmp_path):
    in_all, in_two = Call("in_all"), Call("in_two")
    write_app_stats(
        tmp_path, 1, [Call("in_all", address="from-app-stats").stats(env_end_tick=T0 + 4.5, vllm_end_tick=0)]
    )
    write(tmp_path / "driver.log", marked(1, in_all.lines(), in_two.lines()))
    write_csv(
        tmp_path,
        [call.csv_row(address="from-csv", start_time=T0 + 0.105, status="odd") for call in (in_all, in_two)],
    )
    write_dump(tmp_path, [in_all.dumped(output_len=21)])
    result = run_jobs(tmp_path)

    assert_request(result, "in_all--0", address="from-app-stats", env_ms=1500, llm_ms=2920, output_len=21)
    assert_request(
        result, "in_two--0", address=ADDRESS, route_tick=T0 + 0.1, start_time=T0 + 0.105, router_status="odd"
    )


def test_app_stats_that_count_from_0_number_the_logs_iterations_too(tmp_path):
    write_app_stats(tmp_path, 0, [call.stats() for call in FIRST])
    write_app_stats(tmp_path, 1, [call.stats() for call in SECOND])
    write(tmp_path / "driver.log", marked(1, logged(FIRST)), marked(2, logged(SECOND)), logged(THIRD))

    assert placement(run_jobs(tmp_path)) == {(0, 1): ids(FIRST), (1, 1): ids(SECOND), (2, 1): ids(THIRD)}


def test_a_log_with_no_marker_follows_app_stats(tmp_path):
    for iteration in (1, 2):
        write_app_stats(tmp_path, iteration, [call.stats() for call in trajectory("0", at=100 * iteration)])
    write(tmp_path / "driver.log", *(logged(trajectory("0", at=100 * iteration)) for iteration in (1, 2)))
    result = run_jobs(tmp_path)

    assert placement(result) == {(1, 1): ["0--0", "0--1"], (2, 1): ["0--0", "0--1"]}
    assert set(result.requests.output_len) == {41}


def test_branches_that_overtake_each_other_keep_their_own_lines(tmp_path):
    slow, quick = Call("tree"), Call("tree", at=0.5, address=OTHER_ADDRESS)
    slow_lines = slow.router_line() + slow.agent_lines().replace(slow.date(2.92), slow.date(6)).replace(
        slow.date(4), slow.date(8)
    ).replace(slow.date(3), slow.date(7))
    write(tmp_path / "driver.log", quick.lines(), slow_lines)
    first, second = rows_of(run_jobs(tmp_path))
    assert_has(first, address=ADDRESS, llm_ms=6000, env_start_tick=T0 + 7)
    assert_has(second, quick.agent_ticks(), address=OTHER_ADDRESS)
