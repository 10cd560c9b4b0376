"""What a file states wins over what ids and times suggest, and a tick from another clock moves nothing."""

import pytest

from support.diagnosing import diagnose_run, diagnose_steps
from support.handmade import (
    MATCHED,
    T0,
    Call,
    assert_request,
    logged,
    marked,
    placement,
    problems_of,
    trajectory,
    write,
    write_app_stats,
    write_dump,
    write_lines,
)
from support.jobs import run_jobs
from support.pipeline import analyse


def line(app_id, step, iteration, start, seconds=1):
    ticks = {"vllm_start_tick": T0 + start, "vllm_end_tick": T0 + start + seconds}
    return {"app_id": app_id, "step": step, "iteration": iteration, **ticks}


def durations(diagnosis):
    return [(each["iteration"], each["attempt"], each["duration_s"]) for each in diagnosis.iterations]


@pytest.mark.parametrize(
    ("lines", "seconds"),
    [
        ([line("q", 1, 1, 0), line("q", 1, 2, 1000)], 1),
        ([line(0, 0, 1, 0, 5), line(0, 0, 2, 4, 5)], 5),
        ([line("q", 0, 1, 0), line("q", 1, 1, 2), line("p", 0, 2, 1000), line("q", 1, 2, 1002)], 3),
        ([line("q", 0, 1, 0), line("q", 1, 2, 1)], 1),
    ],
    ids=["steps from 1", "overlapping", "step 0 lost", "carried over"],
)
def test_a_line_keeps_its_iteration(lines, seconds):
    assert durations(diagnose_steps(lines)) == [(1, 1, seconds), (2, 1, seconds)]


def test_an_id_that_returns_without_its_first_step_keeps_the_iteration_of_its_file(tmp_path):
    write_app_stats(tmp_path, 1, [call.stats() for call in trajectory("7", 3)])
    write_app_stats(tmp_path, 2, [call.stats() for call in trajectory("7", 3, at=30)[1:]])
    assert placement(run_jobs(tmp_path)) == {(1, 1): ["7--0", "7--1", "7--2"], (2, 1): ["7--1", "7--2"]}


def test_a_step_that_two_files_cut_in_two_is_one_request(tmp_path):
    first, cut = trajectory("a")
    write_app_stats(tmp_path, 1, [first.stats(), cut.stats_without_ticks()])
    write_app_stats(tmp_path, 2, [cut.stats(address="", route_tick=cut.tick(2.92))])
    write_dump(tmp_path, [first.dumped(), cut.dumped()])
    assert_request(run_jobs(tmp_path), cut.id, MATCHED, route_tick=cut.tick(0.1), address=cut.address)


def test_statistics_that_bypassed_the_router_leave_the_logs_route_tick(tmp_path):
    call = Call("a")
    write_app_stats(tmp_path, 1, [call.stats(address="", route_tick=call.tick(2.92))])
    write(tmp_path / "driver.log", marked(1, logged([call])))
    assert_request(run_jobs(tmp_path), call.id, route_tick=call.tick(0.1))


def test_a_tick_from_another_clock_is_listed_and_left_out(tmp_path):
    calls = [Call(f"t{n}") for n in range(8)]
    lines = [call.step_line(iteration=1, **call.engine_record()) for call in calls]
    lines[0]["vllm_start_tick"] = 86400.5
    lines[1]["env_end_tick"] += 5 * 86400
    lines[2]["schedule_tick"] = 9e9
    lines[3] = {name: value - T0 + 500 if "_tick" in name else value for name, value in lines[3].items()}
    write_lines(tmp_path / "steps.jsonl", lines)

    result = analyse(tmp_path)

    assert problems_of(result, "far_tick") == [("steps.jsonl", 4, "t0--0")]
    assert [(each["attempt"], each["duration_s"]) for each in result.summary["iterations"]] == [(1, 4)]
    assert_request(result, "t0--0", MATCHED, vllm_start_tick=None, llm_ms=None)
    assert_request(result, "t1--0", MATCHED, env_ms=None)
    assert_request(result, "t2--0", MATCHED, queue_ms=None, prefill_ms=None)


def test_the_clock_of_the_most_ticks_wins_even_against_a_later_one():
    ahead = 3 * 365 * 86400
    lines = [line(f"t{n}", 0, 1, ahead * (n < 3), 50 if n < 3 else 2) for n in range(8)]
    assert durations(diagnose_steps(lines)) == [(1, 1, 2)]


def test_without_numbers_a_request_still_lasts_no_month():
    lines = [line(f"t{n}", 0, None, 0, 2 if n else 30 * 86400) for n in range(8)]
    assert durations(diagnose_steps(lines)) == [(0, 1, 2)]


def test_one_far_tick_does_not_spoil_the_shift_of_an_engine_that_counts_from_its_boot(tmp_path):
    calls = [Call(f"t{n}") for n in range(4)]
    write_app_stats(tmp_path, 1, [call.stats() for call in calls])
    records = [call.later(5000 - T0).dumped() for call in calls]
    write_dump(tmp_path, [*records[1:], calls[0].later(5000 - T0).dumped(finish_tick=9e9)])

    found = diagnose_run(tmp_path)

    assert durations(found) == [(1, 1, 4)]
    assert found.iterations[0]["phases_s"]["queue"] == pytest.approx(0.3)


def test_a_far_tick_does_not_draw_a_validation_pass_into_the_iteration(tmp_path):
    stats = [Call(f"t{n}", at=1000).stats() for n in range(4)]
    write_app_stats(tmp_path, 1, [*stats, Call("far", at=1000).stats(vllm_start_tick=86400.5)])
    write_dump(tmp_path, [Call("validation").dumped()])
    assert placement(run_jobs(tmp_path))[None, None] == ["validation--0"]
