"""Dates with no zone, in a log or a CSV, beside each other source."""

import pytest

from support.handmade import (
    MATCHED,
    T0,
    assert_has,
    logged,
    marked,
    placement,
    problems_of,
    rows_of,
    trajectory,
    write,
    write_app_stats,
    write_csv,
    write_dump,
)
from support.jobs import run_jobs
from support.pipeline import analyse

OFFSET_H = 5.75
# An id that comes back, with a gap that is close to the difference between two zones.
ROLLOUTS = {iteration: trajectory("0", at=930 * iteration, utc_offset_h=OFFSET_H) for iteration in (1, 2, 3)}
CALLS = [call for calls in ROLLOUTS.values() for call in calls]


def write_log(path, iterations=ROLLOUTS, router_lines=False):
    write(path, *(marked(iteration, logged(ROLLOUTS[iteration], router_lines)) for iteration in iterations))


def write_dumps(run):
    for iteration, calls in ROLLOUTS.items():
        write_dump(run, [call.dumped() for call in calls], iteration)


def write_stats(run, iterations=ROLLOUTS):
    for iteration in iterations:
        write_app_stats(run, iteration, [call.stats() for call in ROLLOUTS[iteration]])


def write_dated_csv(run):
    write_csv(run, [call.csv_row(start_time=call.date(0.1), end_time=call.date(2.92)) for call in CALLS])


def assert_joined(result, off_by_s=0):
    assert placement(result) == {(iteration, 1): ["0--0", "0--1"] for iteration in ROLLOUTS}
    for row, call in zip(rows_of(result), CALLS, strict=True):
        assert_has(
            row, MATCHED, call.engine_record(), vllm_start_tick=call.tick(off_by_s), clock_offset_s=-off_by_s
        )


def test_router_lines_give_the_zone_whatever_the_setting(tmp_path):
    write_log(tmp_path / "driver.log", router_lines=True)
    write_dumps(tmp_path)
    assert_joined(run_jobs(tmp_path, log_timezone="America/New_York"))


def test_without_router_lines_the_setting_gives_it(tmp_path):
    write_log(tmp_path / "driver.log")
    write_dumps(tmp_path)
    assert_joined(run_jobs(tmp_path, log_timezone="Asia/Kathmandu"))


def test_with_neither_it_is_utc_with_a_note_and_the_dumps_still_join(tmp_path):
    write_log(tmp_path / "driver.log")
    write_dumps(tmp_path)
    result = analyse(tmp_path)

    assert placement(result) == {(iteration, 1): ["0--0", "0--1"] for iteration in ROLLOUTS}
    for row, call in zip(rows_of(result), CALLS, strict=True):
        assert_has(row, MATCHED, call.engine_record(), vllm_start_tick=call.tick(OFFSET_H * 3600))
    assert [file for file, _, _ in problems_of(result, "assumed_timezone")] == ["driver.log"]
    assert [event["dur"] for event in result.slices(1) if event["name"] == "vLLM-Decode"] == [2_000_000] * 2


def test_app_stats_show_the_zone_even_for_iterations_that_they_lack(tmp_path):
    write_log(tmp_path / "driver.log")
    write_stats(tmp_path, [2])
    write_dumps(tmp_path)
    assert_joined(run_jobs(tmp_path))


def test_each_log_finds_its_zone_from_its_own_iterations(tmp_path):
    write_log(tmp_path / "earlier.log", [1])
    write_log(tmp_path / "later.log", [2, 3])
    write_stats(tmp_path)
    write_dumps(tmp_path)
    assert_joined(run_jobs(tmp_path))


def test_the_same_lines_count_once_when_only_one_log_has_router_lines(tmp_path):
    write_log(tmp_path / "driver.log", router_lines=True)
    write_log(tmp_path / "agent.log")
    write_dumps(tmp_path)
    assert_joined(run_jobs(tmp_path))


@pytest.mark.parametrize("beside", ["app_stats", "a log with router lines", "a log and the setting"])
def test_a_dated_csv_takes_the_zone_of_the_agents_files(tmp_path, beside):
    write_dated_csv(tmp_path)
    write_dumps(tmp_path)
    if beside == "app_stats":
        write_stats(tmp_path)
    else:
        write_log(tmp_path / "driver.log", router_lines="router" in beside)
    result = run_jobs(tmp_path, log_timezone="+05:45" if "setting" in beside else None)

    assert_joined(result)
    assert_has(rows_of(result)[0], start_time=T0 + 930.1, end_time=T0 + 932.92)
