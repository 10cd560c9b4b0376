"""What holds for every run, however odd."""

import json
import random
from collections import Counter, defaultdict
from itertools import pairwise

import pandas as pd
import pytest

from rollscope._simulate import SPELLINGS, Layout, Scenario, write_run
from support.handmade import T0, Call, write_app_stats, write_dump
from support.jobs import run_jobs

DURATIONS = [
    "queue_ms",
    "prefill_ms",
    "ttft_ms",
    "decode_ms",
    "tpot_ms",
    "e2e_ms",
    "llm_ms",
    "env_ms",
    "duration_ms",
]


def draw_run(seed):
    draw = random.Random(seed)
    faults = {
        "clock_skew": draw.choice([-3, 0.2, 3]),
        "preemption": 0.3,
        "router_wait": 1,
        "cache_miss_on_switch": 0.5,
    }
    scenario = Scenario(
        seed=seed,
        iterations=2,
        trajectories=8,
        engines=3,
        steps=3,
        capacity=2,
        odd_rate=0.3,
        app_ids=draw.choice(["uuid", "integer"]),
        restart_after=draw.choice([None, 1]),
        faults=dict(draw.sample(sorted(faults.items()), 2)),
    )
    agent_sides = draw.choice(
        [["app_stats"], ["log"], ["steps"], ["app_stats", "log", "csv"], ["log", "steps"]]
    )
    layout = Layout(
        sources=[*agent_sides, *draw.choice([["dumps"], ["dumps"], ["otlp"], ["dumps", "otlp"]])],
        folders="flat",
        timezone=draw.choice(["UTC", "Asia/Kolkata", "America/St_Johns"]),
        engine_ids=draw.choice([name for name in SPELLINGS if name != "proxy"]),
        id_suffix=draw.choice(["none", "hex", "index_and_hex"]),
        dump_numbering=draw.choice(["colocated", "iteration", "spanning"]),
        schedule_hook=draw.random() < 0.7,
        markers=draw.choice(["rollout", "verl"]),
        router_lines=draw.choice(["start", "start_and_end"]),
    )
    return scenario, layout


def assert_no_negative_duration(result):
    assert not (result.requests[DURATIONS] < 0).any(axis=None)


def assert_no_slices_overlap(result):
    threads = defaultdict(list)
    for trace in (result.out_dir / "traces").iterdir():
        for event in json.loads(trace.read_bytes()):
            if event["ph"] == "X":
                assert event["dur"] > 0
                threads[event["pid"], event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
    assert threads
    for slices in threads.values():
        assert all(end <= start for (_, end), (start, _) in pairwise(sorted(slices)))


def assert_each_request_once(result, truth):
    found = result.requests[["iteration", "attempt", "request_id"]].itertuples(index=False, name=None)
    assert Counter(found) == Counter(
        (iteration.number, iteration.attempt, request.request_id)
        for iteration in truth
        for request in iteration.requests
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_simulated_run_keeps_each_request_once_and_in_order(tmp_path, seed):
    truth = write_run(tmp_path, *draw_run(seed))
    result = run_jobs(tmp_path, traces=True)

    assert_each_request_once(result, truth)
    assert_no_negative_duration(result)
    assert_no_slices_overlap(result)


@pytest.mark.parametrize("seed", range(2))
def test_ticks_in_any_disorder_give_no_negative_duration_or_overlap(tmp_path, seed):
    draw = random.Random(seed)

    def disordered(record):
        ticks = [name for name in record if name.endswith("_tick") and draw.random() < 0.4]
        return {name: draw.choice([0, T0 + draw.randrange(15), T0 + draw.uniform(0, 15)]) for name in ticks}

    calls = [
        Call(f"app{app}", step, 5 * step, f"engine{draw.randrange(40)}")
        for app in range(150)
        for step in range(3)
    ]
    write_app_stats(tmp_path, 1, [call.stats(**disordered(call.agent_ticks())) for call in calls])
    write_dump(
        tmp_path,
        [
            call.dumped(**disordered(call.engine_record()), output_len=draw.randrange(3))
            for call in calls
            if draw.random() < 0.8
        ],
    )
    result = run_jobs(tmp_path, traces=True)

    assert sorted(result.requests.request_id) == sorted(call.id for call in calls)
    assert_no_negative_duration(result)
    assert_no_slices_overlap(result)


def shuffle_files(run, draw):
    """Put each file in a folder of a random name, and each dump's records in a random order."""
    for path in sorted(run.iterdir()):
        if path.name.startswith("vllm_schedule"):
            records = list(json.loads(path.read_bytes())["request"].items())
            draw.shuffle(records)
            path.write_text(json.dumps({"request": dict(records)}))
        folder = run / f"{draw.getrandbits(32):x}"
        folder.mkdir()
        path.rename(folder / path.name)


def assert_order_is_irrelevant(folder, seed):
    for name in ("plain", "shuffled"):
        write_run(folder / name, *draw_run(seed))
    shuffle_files(folder / "shuffled", random.Random(seed))
    plain, shuffled = (run_jobs(folder / name, traces=True) for name in ("plain", "shuffled"))

    pd.testing.assert_frame_equal(shuffled.requests, plain.requests, check_exact=True)
    for trace in (plain.out_dir / "traces").iterdir():
        assert (shuffled.out_dir / "traces" / trace.name).read_bytes() == trace.read_bytes()


@pytest.mark.parametrize("seed", range(8, 10))
def test_the_order_of_files_changes_nothing(tmp_path, seed):
    assert_order_is_irrelevant(tmp_path, seed)
