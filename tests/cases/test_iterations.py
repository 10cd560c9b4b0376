"""Which iteration and attempt a request belongs to, from app_stats, dumps and the CSV."""

import shutil

import pytest

from support.handmade import (
    ADDRESS,
    AGENT_METRICS,
    ENGINE_METRICS,
    MATCHED,
    NO_AGENT_METRICS,
    NO_ENGINE_METRICS,
    T0,
    Call,
    assert_has,
    assert_request,
    drawn,
    ids,
    placement,
    problems_of,
    rows_of,
    trajectory,
    write,
    write_app_stats,
    write_both_sides,
    write_csv,
    write_dump,
)
from support.jobs import run_jobs
from support.pipeline import analyse

FIRST, SECOND, AGAIN, UNDUMPED = (
    trajectory(name, at=at)
    for name, at in [("first", 0), ("second", 100), ("again", 1000), ("undumped", 1100)]
)
VALIDATION = trajectory("validation", at=50)
ROUTED_IN_TIME, ROUTED_LATE = Call("routed_in_time", at=101), Call("routed_late", at=5000)
NOWHERE = (None, None)


def dumped(*trajectories):
    return [call.dumped() for calls in trajectories for call in calls]


def stats(*trajectories):
    return [call.stats() for calls in trajectories for call in calls]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """Iterations 0 and 1, then both again. One dump spans the first two and a validation pass."""
    run = tmp_path_factory.mktemp("iterations")
    agent, engine = run / "logs/app_stats/20270115", run / "logs/vllm_schedule/20270115"
    write_app_stats(agent, 0, stats(FIRST)).rename(run / "app_stats_iter_0.json")
    write_app_stats(agent, 1, stats(SECOND), written=T0 + 110)
    shutil.copy(write_app_stats(agent, 0, stats(AGAIN), written=T0 + 1010), run)
    write_app_stats(agent, 1, stats(UNDUMPED), written=T0 + 1110)
    write_app_stats(agent, 2, [])
    write_dump(engine, dumped(FIRST, VALIDATION, SECOND)).rename(run / "vllm_schedule_3_0.json")
    write_dump(engine, [], index=1)
    write_dump(engine, dumped(AGAIN)).rename(run / "vllm_schedule_001.json")
    write_csv(run, [call.csv_row() for call in (*FIRST, ROUTED_IN_TIME, ROUTED_LATE)])
    return analyse(run)


def test_ids_and_times_decide_and_never_the_index_of_a_dump(result):
    assert placement(result) == {
        (0, 1): ids(FIRST),
        (1, 1): ids(SECOND, [ROUTED_IN_TIME]),
        (0, 2): ids(AGAIN),
        (1, 2): ids(UNDUMPED),
        NOWHERE: ids(VALIDATION, [ROUTED_LATE]),
    }
    for call in (*FIRST, *SECOND, *AGAIN):
        assert_request(result, call.id, MATCHED)


def test_each_attempt_has_a_trace_and_an_empty_iteration_has_none(result):
    assert sorted(
        path.stem.removeprefix("trajectory_trace_iter_") for path in (result.out_dir / "traces").iterdir()
    ) == ["0", "0_attempt_2", "1", "1_attempt_2"]
    assert drawn(result, "App:again", "0_attempt_2")[0] == ("Router-Wait", 1000, 1000.1)


def test_an_iteration_with_no_dump_keeps_its_agents_side(result):
    assert_request(result, "undumped--1", AGENT_METRICS, NO_ENGINE_METRICS, status="no_engine_record")


def test_a_validation_pass_is_unplaced_but_in_the_csv_and_the_statistics(result):
    assert_request(result, "validation--0", ENGINE_METRICS, iteration=None)
    assert result.summary["requests"]["unplaced"] == result.summary["problems"]["unplaced"] == 3
    assert result.summary["metrics"]["ttft_ms"]["count"] == 8
    rows = result.csv_rows("request_statistics_enhanced.csv")
    assert [row["iteration"] for row in rows] == ["0"] * 4 + ["1"] * 5 + [""] * 3


def test_a_request_with_one_side_is_listed(result):
    assert [count for _, count, _ in problems_of(result, "no_engine_record")] == [4]


def test_dumps_alone_are_iteration_0_with_engines_named_by_pid(tmp_path):
    write_dump(tmp_path, dumped(FIRST), index=4)
    write_dump(tmp_path, dumped(SECOND), index=6, pid=7002)
    result = run_jobs(tmp_path, traces=True)

    assert placement(result) == {(0, 1): ids(FIRST, SECOND)}
    assert_request(result, "first--1", ENGINE_METRICS, NO_AGENT_METRICS, step=1, address="pid:7001")
    assert_request(result, "second--0", address="pid:7002")
    assert drawn(result, "App:first", 0)[0] == ("vLLM-Schedule", 0.11, 0.41)


def test_a_csv_alone_passes_its_columns_through(tmp_path):
    empty = {"end_time": "", "duration_seconds": "", "duration_ms": ""}
    extra = {"base_address": "192.0.2.1:8000", "has_end_event": True, "total_events": 2}
    write_csv(tmp_path, [FIRST[0].csv_row(**extra), FIRST[1].csv_row(status="incomplete", **empty, **extra)])
    result = run_jobs(tmp_path, traces=True)

    assert_request(
        result,
        "first--0",
        extra,
        iteration=0,
        status="no_engine_record",
        router_status="completed",
        address=ADDRESS,
        route_tick=T0 + 0.1,
        end_time=T0 + 2.92,
        duration_ms=2820,
    )
    assert_request(result, "first--1", dict.fromkeys(empty), router_status="incomplete")
    assert drawn(result, "App:first", 0) == [("LLM-Call", 0.1, 2.92)]


def test_a_csv_of_ids_alone_gives_requests_and_an_empty_trace(tmp_path):
    write(tmp_path / "request_statistics.csv", "request_id\n007--0\n7--0\n")
    result = run_jobs(tmp_path, traces=True)

    assert [row["app_id"] for row in rows_of(result)] == ["007", "7"]
    assert result.slices(0) == []


def test_a_csv_as_a_spreadsheet_saves_it_still_meets_the_dumps(tmp_path):
    call = Call("48-183753f1-2011-4a8f-9824-2908e58733ea681391")
    write_dump(tmp_path, [call.dumped()])
    lines = [
        "\ufeffRollout;;",
        "Request ID; Start Time ;Duration MS",
        ";;",
        f" {call.id.upper()} ;{call.date(0.1)};2820,5",
        "",
    ]
    write(tmp_path / "request_statistics.csv", "\r\n".join(lines))

    assert_request(run_jobs(tmp_path), call.id, ENGINE_METRICS, route_tick=T0 + 0.1, duration_ms=2820.5)


def test_an_integer_id_is_told_from_its_uses_in_validation_passes(tmp_path):
    """A pass before the first rollout and after each, which lasts 9 s. The last pass has a step more."""
    starts = [0, 9.5, 19, 80, 89.5]
    for iteration, at in enumerate(starts[1::2], start=1):
        write_both_sides(tmp_path, iteration, trajectory("0", at=at))
    for index, (at, steps) in enumerate(zip(starts[::2], (2, 2, 3), strict=True), start=10):
        write_dump(tmp_path, dumped(trajectory("0", steps, at)), index)
    result = run_jobs(tmp_path)

    assert placement(result) == {
        (1, 1): ["0--0", "0--1"],
        (2, 1): ["0--0", "0--1"],
        NOWHERE: ["0--0"] * 3 + ["0--1"] * 3 + ["0--2"],
    }
    for iteration, at in enumerate(starts[1::2], start=1):
        for row, call in zip(rows_of(result, iteration=iteration), trajectory("0", at=at), strict=True):
            assert_has(row, MATCHED, call.engine_record())


def test_an_integer_id_meets_its_records_on_an_engine_whose_clock_is_far_off(tmp_path):
    rollouts = {(iteration, 1): trajectory("0", 6, at=200 * iteration) for iteration in (1, 2)}
    for ((iteration, _), calls), skew_s in zip(rollouts.items(), (-25, 25), strict=True):
        write_app_stats(tmp_path, iteration, stats(calls))
        write_dump(tmp_path, [call.later(skew_s).dumped() for call in calls], iteration)
    result = run_jobs(tmp_path)

    assert placement(result) == {place: ids(calls) for place, calls in rollouts.items()}
    assert set(result.requests.status) == {"ok"}


def test_an_integer_id_with_no_record_takes_none_from_a_later_pass(tmp_path):
    write_both_sides(tmp_path, 1, [Call("0")])
    write_app_stats(tmp_path, 2, stats([Call("0", at=100)]))
    write_dump(tmp_path, dumped([Call("0", at=130)]), index=4)

    assert [(row["iteration"], row["status"]) for row in rows_of(run_jobs(tmp_path))] == [
        (1, "ok"),
        (2, "no_engine_record"),
        (None, "ok"),
    ]
