"""Each source says what the truth says, in its own format."""

import csv
import json
import pickle
import re
from collections import Counter
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from rollscope._simulate import SOURCES, SPELLINGS, Layout, RunWriter, Scenario, write_run
from rollscope._simulate.writers import request_statistics

SMALL = Scenario(seed=1, iterations=2, trajectories=8, engines=2, steps=4, group_size=4)
AGENT_TICKS = ("vllm_start_tick", "route_tick", "vllm_end_tick", "env_start_tick", "env_end_tick")
ENGINE_TICKS = ("add_tick", "schedule_tick", "prefill_done_tick", "finish_tick")


def written(run_dir, scenario=SMALL, **layout):
    return [request for each in write_run(run_dir, scenario, Layout(**layout)) for request in each.requests]


def documents(run_dir, pattern):
    return {path.name: json.loads(path.read_bytes()) for path in sorted(run_dir.rglob(pattern))}


def engine_records(run_dir):
    dumps = documents(run_dir, "vllm_schedule_*.json").values()
    return {key: record for dump in dumps for key, record in dump["request"].items()}


def agent_records(run_dir):
    files = documents(run_dir, "app_stats_iter_*.json").values()
    applications = [each for file in files for each in file["applications"].values()]
    return {record["request_id"]: record for each in applications for record in each["requests"]}


def csv_rows(run_dir):
    return list(csv.DictReader((run_dir / "request_statistics.csv").read_text().splitlines()))


def log_text(run_dir):
    return "".join(path.read_text("utf-8", "replace") for path in sorted(run_dir.glob("*.log")))


def contents(run_dir):
    return {path.relative_to(run_dir): path.read_bytes() for path in run_dir.rglob("*") if path.is_file()}


def fields(request, names):
    return {name: getattr(request, name) for name in names}


def test_app_stats_dumps_csv_and_steps_hold_the_truth(tmp_path):
    truth = written(tmp_path, sources=SOURCES)
    agent, engine, rows = agent_records(tmp_path), engine_records(tmp_path), csv_rows(tmp_path)
    lines = map(json.loads, (tmp_path / "steps.jsonl").read_text().splitlines())
    steps = {line["request_id"]: line for line in lines}

    assert len(agent) == len(engine) == len(steps) == len(truth)
    for request in truth:
        key = f"cmpl-{request.request_id}-0"
        assert agent[key].items() >= fields(request, (*AGENT_TICKS, "address")).items()
        assert engine[key] == {"request_id": ""} | fields(
            request, (*ENGINE_TICKS, "prompt_len", "output_len")
        )
        assert steps[request.request_id].items() >= fields(request, (*AGENT_TICKS, "step", "tool")).items()
    assert [(row["request_id"], float(row["start_time"]), float(row["end_time"])) for row in rows] == sorted(
        (request.request_id, request.route_tick, request.vllm_end_tick) for request in truth
    )


def test_the_log_holds_the_truth_in_local_time(tmp_path):
    truth = written(tmp_path, sources=["log"], timezone="Asia/Shanghai", log_noise=2)
    text = log_text(tmp_path)

    def tick(date):
        return datetime.fromisoformat(date).replace(tzinfo=ZoneInfo("Asia/Shanghai")).timestamp()

    spans = re.findall(r"appID:(\S+), step_idx:(\d+), start_time:(.{26}), end_time:(.{26}), (...)_time", text)
    logged = {(f"{app}--{step}", kind): (tick(start), tick(end)) for app, step, start, end, kind in spans}
    routed = {key: float(at) for at, key in re.findall(r"chat start time:(\S+), .*request_id:(\S+)", text)}
    for request in truth:
        assert logged[request.request_id, "llm"] == (request.vllm_start_tick, request.vllm_end_tick)
        assert logged[request.request_id, "env"] == (request.env_start_tick, request.env_end_tick)
        assert routed[request.request_id] == request.route_tick
    assert "\N{REPLACEMENT CHARACTER}" in text


@pytest.mark.parametrize(
    ("markers", "pattern"), [("rollout", r"===rollout iteration: (\d+),"), ("verl", r"\) step:(\d+) - ")]
)
def test_a_marker_follows_each_iteration_s_trajectories(tmp_path, markers, pattern):
    written(tmp_path, sources=["log"], markers=markers, router_lines="none")
    parts = re.split(pattern, log_text(tmp_path))
    assert parts[1::2] == ["1", "2"]
    assert [part.count("total_llm_time") for part in parts[::2]] == [8, 8, 0]
    assert "chat start time" not in log_text(tmp_path)


def test_spans_hold_the_engine_s_latencies(tmp_path):
    truth = {f"cmpl-{each.request_id}-0": each for each in written(tmp_path, sources=["otlp"])}
    for line in (tmp_path / "traces.jsonl").read_text().splitlines():
        (span,) = json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"]
        values = {each["key"].rpartition(".")[2]: each["value"].popitem()[1] for each in span["attributes"]}
        request = truth.pop(values["id"])
        assert int(span["startTimeUnixNano"]) / 10**9 == request.add_tick
        assert values["e2e"] == pytest.approx(request.finish_tick - request.add_tick, abs=1e-6)
        assert values["completion_tokens"] == str(request.output_len)
        phases = values["time_in_queue"] + values["time_in_model_prefill"] + values["time_in_model_decode"]
        assert 0 < values["e2e"] - phases < 0.001
    assert not truth


SHAPES = {
    "cmpl": {"cmpl-B-0"},
    "chatcmpl": {"chatcmpl-B"},
    "cmpl_h": {"cmpl-B-h-0"},
    "cmpl_h_hex": {"cmpl-B-h-X-0"},
    "chatcmpl_h_hex": {"chatcmpl-B-h-X"},
    "cmpl_retry": {"cmpl-B-h-X-0", "cmpl-B-h-X-r1-0"},
    "cmpl_h_h_retry": {"cmpl-B-h-0", "cmpl-B-h-h-r1-0"},
    "chatcmpl_retry": {"chatcmpl-B-h-X", "chatcmpl-B-h-X-r2"},
    "cmpl_prefill_decode": {"cmpl-B-p-0", "cmpl-B-d-0"},
    "chatcmpl_prefill_decode": {"chatcmpl-B-p-X", "chatcmpl-B-d-X"},
    "proxy": {"chatcmpl-U"},
}


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize(
    ("suffix", "wrapped"), [("none", "{}"), ("hex", "{}-X"), ("index_and_hex", "0_{}-X")]
)
def test_engine_id_spellings(tmp_path, name, suffix, wrapped):
    def shape(key):
        key = re.sub(r"\w{8}(-\w{4}){3}-\w{12}", "U", key)
        return re.sub(r"[0-9a-f]{8}", "X", re.sub(r"\d+-U\d+--\d+", "B", key))

    truth = written(tmp_path, sources=["dumps"], engine_ids=name, id_suffix=suffix)
    records = engine_records(tmp_path)
    assert set(map(shape, records)) == set(map(wrapped.format, SHAPES[name]))
    finishes = [each["finish_tick"] for each in records.values() if each["output_len"] > 1]
    assert sorted(finishes) == sorted(request.finish_tick for request in truth)


def test_the_prefill_side_of_a_pair_has_the_queue_and_the_first_token(tmp_path):
    truth = written(tmp_path, engine_ids="cmpl_prefill_decode")
    records = engine_records(tmp_path)
    for request in truth:
        assert records[f"cmpl-{request.request_id}-p-0"].items() >= fields(request, ENGINE_TICKS[:3]).items()


@pytest.mark.parametrize(
    ("numbering", "expected"),
    [
        ("colocated", [(0, {1}), (1, set()), (2, {2}), (3, set()), (4, {3}), (5, set())]),
        ("iteration", [(1, {1}), (2, {2}), (3, {3})]),
        ("spanning", [(0, {1, 2})]),
        ("validation", list(enumerate([{1}, set(), {None}, set(), {2}, set(), {3}, set(), {None}, set()]))),
    ],
)
def test_dump_numbering(tmp_path, numbering, expected):
    run = write_run(tmp_path, replace(SMALL, iterations=3), Layout(dump_numbering=numbering))
    numbers = {f"cmpl-{request.request_id}-0": each.number for each in run for request in each.requests}
    dumps = documents(tmp_path, "vllm_schedule_*_7001_*.json")
    found = [
        (int(name.split("_")[2]), set(map(numbers.get, dump["request"]))) for name, dump in dumps.items()
    ]
    assert found == expected


def test_a_restart_begins_new_processes_and_a_new_log(tmp_path):
    written(tmp_path, replace(SMALL, restart_after=1), sources=SOURCES, folders="flat")
    assert len(list(tmp_path.glob("app_stats_iter_1_*.json"))) == len(list(tmp_path.glob("*.log"))) == 2
    assert len({path.name.split("_")[3] for path in tmp_path.glob("vllm_schedule_0_*")}) == 4


@pytest.mark.parametrize("skew_s", [3, -3])
def test_dumps_show_preemption_and_one_engine_s_clock(tmp_path, skew_s):
    scenario = replace(SMALL, faults={"preemption": 0.5, "clock_skew": skew_s})
    truth = written(tmp_path, scenario)
    records = engine_records(tmp_path)
    assert {request.status for request in truth} == {"ok", "preempted"}
    for request in truth:
        record = records[f"cmpl-{request.request_id}-0"]
        expected_s = skew_s if request.address == scenario.subject("clock_skew") else 0
        assert record["finish_tick"] - request.finish_tick == pytest.approx(expected_s, abs=1e-6)
        assert (record["schedule_tick"] > record["prefill_done_tick"]) == (request.status == "preempted")


def test_odd_records(tmp_path):
    truth = written(tmp_path, replace(SMALL, odd_rate=0.6), sources=SOURCES)
    agent, engine = agent_records(tmp_path), engine_records(tmp_path)
    statuses = {row["request_id"]: row["status"] for row in csv_rows(tmp_path)}
    oddities = Counter(request.oddity for request in truth)
    assert len(oddities) == 5

    for request in truth:
        key, oddity = f"cmpl-{request.request_id}-0", request.oddity
        sent, served = agent.pop(key), engine[key]
        assert (0 < served["prefill_done_tick"] - served["finish_tick"] < 1e-5) == (oddity == "one_token")
        assert (served["prefill_done_tick"] == 0) == (oddity == "no_prefill_tick")
        assert (
            (sent["address"] == "") == (request.request_id not in statuses) == (oddity == "bypassed_router")
        )
        if oddity == "unfinished":
            assert (
                served["finish_tick"]
                == served["prompt_len"]
                == sent["step_idx"]
                == sent["vllm_end_tick"]
                == 0
            )
            assert statuses[request.request_id] == "incomplete"
    never_sent = {(each["address"], each["step_idx"], each["terminal_reason"]) for each in agent.values()}
    assert never_sent == {("", 0, "PROMPT_TRUNCATION")}
    assert log_text(tmp_path).count("trajectory canceled") == oddities["unfinished"]


def test_a_longer_run_extends_a_shorter_one(tmp_path):
    written(tmp_path / "short", sources=SOURCES)
    written(tmp_path / "long", replace(SMALL, iterations=3), sources=SOURCES)
    short, long = contents(tmp_path / "short"), contents(tmp_path / "long")
    for path, content in short.items():
        if path.suffix == ".csv":
            assert set(content.splitlines()) < set(long[path].splitlines())
        elif path.suffix == ".json" or path.name == "prompts.jsonl":
            assert long[path] == content
        else:
            assert long[path].startswith(content)
            assert long[path] != content


def test_landing_in_parts_equals_writing_at_once(tmp_path, monkeypatch):
    scenario, layout = replace(SMALL, iterations=4), Layout(sources=SOURCES, dump_numbering="spanning")
    write_run(tmp_path / "at once", scenario, layout)
    monkeypatch.setattr(request_statistics, "_ROWS_IN_MEMORY", 40)
    writer = RunWriter(tmp_path / "in parts", scenario, layout)
    writer.land(3)
    pickle.loads(pickle.dumps(writer)).land()
    assert contents(tmp_path / "in parts") == contents(tmp_path / "at once")
