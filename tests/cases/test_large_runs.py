"""What no iteration number parts is still analysed in pieces of bounded size. The limits are lowered here."""

import json

import pytest

from rollscope._catalog import placement as catalog_placement
from rollscope._emit import trace
from rollscope._simulate import Layout, Scenario, write_run
from support.diagnosing import diagnose_run
from support.handmade import Call, trajectory, write_app_stats, write_dump, write_lines
from support.jobs import run_jobs


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(catalog_placement, "WINDOW_RECORDS", 100)


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize(
    "layout",
    [
        {"sources": ("log", "dumps"), "markers": "none"},
        {"sources": ("dumps", "csv")},
        {"sources": ("otlp",), "engine_ids": "proxy"},
    ],
)
def test_a_run_without_numbers_is_cut_into_its_rollouts(layout, tmp_path):
    scenario = Scenario(iterations=3, trajectories=16, engines=2, app_ids="integer")
    write_run(tmp_path / "numbered", scenario, Layout(sources=("app_stats", "dumps")))
    write_run(tmp_path / "unnumbered", scenario, Layout(**layout))

    truth, found = diagnose_run(tmp_path / "numbered"), diagnose_run(tmp_path / "unnumbered", ["requests"])

    assert [each["requests"] for each in found.iterations] == [each["requests"] for each in truth.iterations]
    assert set(found.tables["requests"]["status"]) == {"ok"}
    assert found.gaps["iteration_numbers"] == ["0", "1", "2"]


@pytest.mark.usefixtures("small_windows")
def test_one_that_never_pauses_is_cut_by_time_between_trajectories(tmp_path):
    calls = [call for n in range(300) for call in trajectory(f"t{n}", 3, at=7 * n)]
    write_lines(tmp_path / "steps.jsonl", [call.step_line() for call in calls])
    write_dump(tmp_path, [call.dumped() for call in calls])

    result = run_jobs(tmp_path)

    assert set(result.requests["status"]) == {"ok"}
    assert result.requests["iteration"].nunique() == 4
    assert list(result.table("trajectories")["steps"]) == [3] * 300


def test_a_small_one_stays_whole_and_has_no_costs(tmp_path):
    scenario = Scenario(iterations=3, faults={"slow_engine": 1.5})
    write_run(tmp_path, scenario, Layout(sources=("otlp",), engine_ids="proxy"))

    found = diagnose_run(tmp_path)

    (whole,) = found.iterations
    assert (found.only("slow_engine")["cost_s"], set(whole["what_if_s"].values())) == (None, {None})
    assert "rollout_limits" in found.only("slow_engine")["doubts"]
    assert 20 < whole["between_rollouts_s"] < whole["duration_s"]


@pytest.mark.usefixtures("small_windows")
def test_many_requests_of_no_iteration_are_joined_in_lots(tmp_path):
    strays = [Call(f"v{n}", at=1000 + n) for n in range(150)]
    write_app_stats(tmp_path, 1, [Call("a").stats()])
    write_lines(tmp_path / "steps.jsonl", [call.step_line() for call in strays])
    write_dump(tmp_path, [call.dumped() for call in (Call("a"), *strays)])

    result = run_jobs(tmp_path, traces=True)

    assert len(list(result.out_dir.glob("tables/requests/iter_unplaced*"))) == 4
    assert list(result.requests["status"]) == ["ok"] * 151


def test_a_large_trace_has_an_excerpt_of_the_trajectories_that_ended_last(tmp_path, monkeypatch):
    monkeypatch.setattr(trace, "_MOST_REQUESTS", 10)
    monkeypatch.setattr(trace, "_EXCERPT_REQUESTS", 4)
    calls = [call for n in range(6) for call in trajectory(f"t{n}", at=n)]
    write_lines(
        tmp_path / "steps.jsonl", [call.step_line(iteration=1, **call.engine_record()) for call in calls]
    )

    result = run_jobs(tmp_path, traces=True)

    (note,) = trace.large_traces([{"iteration": 1, "attempt": 1, "requests": len(calls)}])
    excerpt = json.loads((result.out_dir / note["example"]).read_bytes())
    assert {event["args"]["name"] for event in excerpt if event["name"] == "thread_name"} == {
        "App:t4",
        "App:t5",
    }
    assert sum(event["ph"] == "X" for event in excerpt) == len(result.slices(1)) / 3
    assert any(event["ph"] == "C" for event in excerpt)
