"""Engines whose clocks differ from the agent's."""

import pytest

from rollscope._simulate import Layout, Scenario, write_run
from support.handmade import (
    MATCHED,
    T0,
    Call,
    assert_request,
    drawn,
    trajectory,
    write_app_stats,
    write_dump,
)
from support.jobs import run_jobs
from support.pipeline import analyse

OFFSETS_S = {"ahead": 3, "behind": -3, "within_its_bounds": 0.005, "an_hour_off": 3600}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """Each engine serves the trajectory of its name. By iteration 2 the clocks have been set."""
    run = tmp_path_factory.mktemp("skew")
    calls = {name: trajectory(name, address=name) for name in [*OFFSETS_S, "stepped"]}
    write_app_stats(run, 1, [call.stats() for own in calls.values() for call in own])
    for pid, (name, offset_s) in enumerate(OFFSETS_S.items()):
        write_dump(run, [call.later(offset_s).dumped() for call in calls[name]], pid=pid)
    write_dump(
        run, [call.later(offset_s).dumped() for call, offset_s in zip(calls["stepped"], (1, -1), strict=True)]
    )
    corrected = Call("corrected", at=100, address="ahead")
    write_app_stats(run, 2, [corrected.stats()])
    write_dump(run, [corrected.dumped()], index=2, pid=0)
    return analyse(run)


@pytest.mark.parametrize("engine", ["ahead", "behind", "an_hour_off"])
def test_the_trace_is_shifted_and_exported_ticks_stay_raw(result, engine):
    offset_s = OFFSETS_S[engine]
    assert_request(
        result, f"{engine}--0", MATCHED, iteration=1, clock_offset_s=offset_s, add_tick=T0 + 0.11 + offset_s
    )
    assert drawn(result, f"App:{engine}")[1:5] == [
        ("Route", 0.1, 0.11),
        ("vLLM-Schedule", 0.11, 0.41),
        ("vLLM-Prefill", 0.41, 0.91),
        ("vLLM-Decode", 0.91, 2.91),
    ]


def test_an_engine_whose_bounds_hold_0_is_not_shifted(result):
    assert_request(result, "within_its_bounds--0", clock_offset_s=0)


def test_the_offset_is_estimated_anew_for_each_iteration(result):
    assert_request(result, "corrected--0", clock_offset_s=0)


def test_each_shift_and_each_doubt_is_listed(result):
    listed = {(row["kind"], row["message"].partition(":")[0]) for row in result.problems}
    assert listed == {
        ("clock_skew", "ahead"),
        ("clock_skew", "behind"),
        ("clock_skew", "an_hour_off"),
        ("clock_in_doubt", "stepped"),
    }


def test_a_step_that_seems_to_come_before_the_first_stays_with_its_trajectory(tmp_path):
    rollouts = {1: trajectory("0"), 2: trajectory("0", at=100), 3: trajectory("used_once", at=200)}
    for (iteration, (first, second)), skew_s in zip(rollouts.items(), (-9, -9, -60), strict=True):
        write_app_stats(tmp_path, iteration, [first.stats(), second.stats(address="behind")])
        write_dump(tmp_path, [first.dumped()], iteration)
        write_dump(tmp_path, [second.later(skew_s).dumped()], iteration, pid=7002)

    assert list(run_jobs(tmp_path).requests.clock_offset_s) == pytest.approx([0, -9, 0, -9, 0, -60], abs=1e-5)


@pytest.mark.parametrize(
    ("skew_s", "layout"),
    [
        (3, Layout(sources=["app_stats", "dumps"])),
        (-3, Layout(sources=["log", "dumps"], engine_ids="cmpl_retry")),
        (-3, Layout(sources=["steps", "otlp"])),
        (3, Layout(sources=["log", "dumps"], engine_ids="cmpl_prefill_decode")),
    ],
    ids=["app_stats", "log and retries", "steps and spans", "prefill and decode"],
)
def test_a_simulated_offset_is_found_within_20_ms(tmp_path, skew_s, layout):
    scenario = Scenario(
        iterations=1, trajectories=12, engines=3, steps=4, odd_rate=0.2, faults={"clock_skew": skew_s}
    )
    write_run(tmp_path, scenario, layout)
    requests = run_jobs(tmp_path).requests.query("status == 'ok' and route_tick > 0")

    assert dict(zip(requests.address, requests.clock_offset_s, strict=True)) == {
        address: pytest.approx(skew_s, abs=0.02) if address == scenario.subject("clock_skew") else 0
        for address in scenario.addresses
    }
