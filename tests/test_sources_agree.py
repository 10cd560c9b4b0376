"""Whichever files record a simulated run, the result is what really happened in it."""

from dataclasses import replace

import pandas as pd
import pytest

from rollscope._simulate import SPELLINGS, Layout, Scenario, write_run
from support.jobs import run_jobs

SCENARIO = Scenario(seed=5, iterations=2, trajectories=6, engines=2, steps=3, capacity=2)
IDENTITY = ["iteration", "attempt", "app_id", "step"]
AGENT_TICKS = ["vllm_start_tick", "route_tick", "vllm_end_tick", "env_start_tick", "env_end_tick"]
ENGINE_TICKS = ["add_tick", "schedule_tick", "prefill_done_tick", "finish_tick"]
LENGTHS = ["prompt_len", "output_len"]
AGENT_SIDE = ["address", *AGENT_TICKS, "llm_ms", "env_ms"]
BOTH_SIDES = [*AGENT_SIDE, *ENGINE_TICKS, *LENGTHS, "status"]
DUMPS, BOTH = ("app_stats", "dumps"), ("app_stats", "dumps", "log")


def assert_true(requests, truth, columns):
    rows = [
        {
            name: getattr(request, name)
            for name in ["app_id", "step", "address", "status", *AGENT_TICKS, *ENGINE_TICKS, *LENGTHS]
        }
        | {
            "iteration": iteration.number,
            "attempt": iteration.attempt,
            "llm_ms": request.llm_s * 1000,
            "env_ms": request.env_s * 1000,
        }
        for iteration in truth
        for request in iteration.requests
    ]
    found, expected = (
        table.sort_values(IDENTITY)[IDENTITY + columns].to_dict("list")
        for table in (requests, pd.DataFrame(rows))
    )
    for column, values in expected.items():
        assert found[column] == pytest.approx(values, abs=1e-3 if column.endswith("_ms") else 1e-6), column


def simulated(folder, scenario=SCENARIO, **layout):
    truth = write_run(folder, scenario, Layout(**layout))
    return run_jobs(folder).requests, truth


@pytest.mark.parametrize(
    ("sources", "columns"),
    [
        ("app_stats", AGENT_SIDE),
        ("log", AGENT_SIDE + LENGTHS),
        ("steps otlp", BOTH_SIDES),
        ("app_stats dumps csv log otlp steps", BOTH_SIDES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_set_of_sources(tmp_path, sources, columns):
    assert_true(*simulated(tmp_path, sources=sources.split(), timezone="Asia/Shanghai"), columns)


@pytest.mark.parametrize(("turn", "spelling"), list(enumerate(name for name in SPELLINGS if name != "proxy")))
def test_each_spelling(tmp_path, turn, spelling):
    sources = [DUMPS, ("log", "dumps"), BOTH][turn % 3]
    suffix = ["none", "hex", "index_and_hex"][turn // 3 % 3]
    layout = {"sources": sources, "engine_ids": spelling, "id_suffix": suffix}
    assert_true(*simulated(tmp_path, replace(SCENARIO, iterations=1), **layout), BOTH_SIDES)


def test_behind_a_proxy_the_agents_side_is_still_true(tmp_path):
    requests, truth = simulated(tmp_path, sources=BOTH, engine_ids="proxy")
    assert_true(requests[requests.app_id.notna()], truth, AGENT_SIDE)
    assert requests.app_id.isna().sum() == sum(len(iteration.requests) for iteration in truth)


@pytest.mark.parametrize(
    ("numbering", "sources"), [("iteration", BOTH), ("spanning", DUMPS), ("validation", ("log", "dumps"))]
)
def test_each_dump_numbering(tmp_path, numbering, sources):
    requests, truth = simulated(tmp_path, sources=sources, dump_numbering=numbering)
    assert_true(requests[requests.iteration.notna()], truth, BOTH_SIDES)
    assert requests.iteration.isna().any() == (numbering == "validation")


@pytest.mark.parametrize("sources", [("log", "dumps"), ("steps", "dumps"), (*BOTH, "csv")], ids="+".join)
def test_integer_ids_that_come_back_in_every_iteration_attempt_and_validation_pass(tmp_path, sources):
    scenario = replace(SCENARIO, iterations=3, restart_after=2, restart_from=1, app_ids="integer")
    requests, truth = simulated(tmp_path, scenario, sources=sources, dump_numbering="validation")
    assert_true(requests[requests.iteration.notna()], truth, BOTH_SIDES)


def test_a_restart_under_verl(tmp_path):
    scenario = replace(SCENARIO, iterations=3, restart_after=2)
    assert_true(
        *simulated(tmp_path, scenario, sources=["log"], markers="verl", router_lines="start_and_end"),
        AGENT_SIDE,
    )
