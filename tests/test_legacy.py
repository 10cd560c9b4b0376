"""On a clean run, every value of the two legacy scripts is ours too."""

import contextlib
import importlib.util
import json

import pandas as pd
import pytest

from rollscope._simulate import LEGACY, Scenario, write_run
from support.components import legacy_scripts
from support.pipeline import analyse

CSV = "request_statistics_enhanced.csv"
REPORT = "request_statistics_enhanced_report.txt"
ADDED_COLUMNS = ["iteration", "attempt", "step", "status", "ttft_ms", "llm_ms", "env_ms"]


def legacy_module(name):
    spec = importlib.util.spec_from_file_location(name, legacy_scripts() / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    exec(spec.loader.source_to_code(spec.loader.get_data(spec.origin), spec.origin), vars(module))
    return module


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The run, with the legacy scripts' outputs in it."""
    folder = tmp_path_factory.mktemp("legacy")
    write_run(
        folder,
        Scenario(
            seed=3, iterations=3, trajectories=24, engines=4, steps=5, capacity=4, faults={"slow_engine": 3}
        ),
        LEGACY,
    )
    with contextlib.chdir(folder):
        legacy_module("legacy_trace").multi_iteration_parse()
        legacy_module("legacy_analyzer").VLLMPerformanceAnalyzer().analyze(CSV)
    return folder


@pytest.fixture(scope="module")
def result(run):
    return analyse(run, "combined_trace", language="zh")


def test_the_csv_has_the_legacy_columns_and_values(run, result):
    theirs, ours = (
        pd.read_csv(folder / CSV, float_precision="round_trip").sort_values("request_id", ignore_index=True)
        for folder in (run, result.out_dir)
    )
    assert len(theirs.columns) == 24
    assert list(ours.columns) == [*theirs.columns, *ADDED_COLUMNS]
    pd.testing.assert_frame_equal(ours[theirs.columns], theirs, rtol=0, atol=1e-9)


def test_the_table_has_the_figures_that_the_legacy_analyser_keeps_to_itself(run, result):
    columns = ["time_diff_ms", "time_diff_percent", "prompt_processing_speed", "output_speed_tps"]
    analyser = legacy_module("legacy_analyzer").VLLMPerformanceAnalyzer(
        str(run), str(run / "request_statistics.csv")
    )
    theirs, ours = (
        table.sort_values("request_id")[columns].to_numpy(float)
        for table in (analyser.merge_datasets(), result.requests)
    )
    assert ours == pytest.approx(theirs, rel=1e-6, abs=1e-3)


def report_lines(folder):
    """From the first section on, each line as its words, with a count such as 12.0 as 12."""
    text = (folder / REPORT).read_text(encoding="utf-8")
    lines = text[text.index("1. ") :].splitlines()
    return [[word.removesuffix(".0") for word in line.split()] for line in lines if line.strip("- ")]


def test_the_report_has_every_legacy_line_in_order(run, result):
    theirs, ours = report_lines(run), iter(report_lines(result.out_dir))
    assert len(theirs) > 25
    for line in theirs:
        assert any(own[: len(line)] == line for own in ours), line


def events(folder):
    return json.loads((folder / "trajectory_tracing.json").read_bytes())


def test_the_trace_has_the_legacy_processes_and_threads(run, result):
    theirs, ours = (
        {
            (e["name"], e["pid"], e.get("tid"), e["args"]["name"])
            for e in events(folder)
            if e["name"] in ("process_name", "thread_name")
        }
        for folder in (run, result.out_dir)
    )
    assert len(theirs) == 3 + 3 * 24
    assert ours == theirs


def test_the_trace_has_the_legacy_slices(run, result):
    theirs, ours = (
        {
            (e["pid"], e["tid"], e["args"]["step"], e["name"]): e
            for e in events(folder)
            if e["ph"] == "X" and e["name"] != "Router-Wait"
        }
        for folder in (run, result.out_dir)
    )
    assert len(theirs) > 1000
    assert ours.keys() == theirs.keys()
    for key, legacy in theirs.items():
        own = ours[key]
        assert (own["ts"], own["dur"]) == pytest.approx((legacy["ts"], legacy["dur"]), abs=1)
        assert own["cat"] == legacy["cat"]
        assert {name: value for name, value in own["args"].items() if name != "critical"} == legacy["args"]
