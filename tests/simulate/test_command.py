"""`rollscope simulate`, and the layout that it writes for the legacy scripts."""

import csv
import json
import subprocess
import sys

import pytest

from rollscope._cli.main import main
from rollscope._simulate import LEGACY, Scenario, write_run
from support.components import legacy_scripts

SMALL = ["--iterations", "1", "--trajectories", "8"]


def test_a_first_look_says_what_was_written_and_what_to_do_next(tmp_path, capsys):
    run_dir = tmp_path / "first look"
    assert main(["simulate", str(run_dir)]) == 0
    printed = capsys.readouterr().out
    requests = len((run_dir / "request_statistics.csv").read_text().splitlines()) - 1
    assert f"{requests:,} requests" in printed
    assert printed.endswith(f"Next: rollscope run '{run_dir}'\n")


def test_options_reach_the_run(tmp_path, capsys):
    faults = ["--fault", "slow_engine", "--fault", "clock_skew=-2.5"]
    layout = ["--sources", "dumps,log", "--folders", "flat", "--no-schedule-hook"]
    assert main(["simulate", str(tmp_path), *SMALL, *faults, *layout]) == 0
    printed = capsys.readouterr().out
    assert "decodes 1.5 times more slowly (192.0.2.11:8000-0)" in printed
    assert "-2.5 s ahead (192.0.2.11:8002-2)" in printed
    assert {path.name.partition("_")[0] for path in tmp_path.iterdir()} == {"vllm", "logs"}
    records = json.loads(min(tmp_path.glob("vllm_*")).read_text())["request"].values()
    assert {record["schedule_tick"] for record in records} == {0}


def test_a_directory_in_use_is_left_alone_unless_forced(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    command = ["simulate", str(tmp_path), *SMALL, "--sources", "csv,log"]
    assert main(command) == 1
    assert "is not empty" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]

    assert main([*command, "--force"]) == 0
    once = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert main([*command, "--force"]) == 0
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == once
    assert once["notes.txt"] == b"mine"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fault", "slow"], "choose from slow_engine"),
        (["--fault", "slow_engine=fast"], "must be a number"),
        (["--sources", "dumps,logs"], "cannot be 'logs'"),
        (["--timezone", "Mars/Olympus"], "is no time zone"),
        (["--seed", "-1"], "seed must be at least 0"),
    ],
)
def test_a_bad_option_is_explained_before_anything_is_written(tmp_path, capsys, options, cause):
    assert main(["simulate", str(tmp_path / "run"), *options]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_both_legacy_scripts_read_every_request_of_the_legacy_layout(tmp_path):
    scripts = legacy_scripts()
    run = write_run(tmp_path, Scenario(iterations=2, trajectories=16), LEGACY)
    truth = {request.request_id: request for iteration in run for request in iteration.requests}
    analyse = (
        "import runpy, sys; runpy.run_path(sys.argv[1])['VLLMPerformanceAnalyzer']().analyze('enhanced.csv')"
    )
    for arguments in ([scripts / "legacy_trace.py"], ["-c", analyse, scripts / "legacy_analyzer.py"]):
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True, capture_output=True)

    events = json.loads((tmp_path / "trajectory_tracing.json").read_text())
    assert sum(event["ph"] == "X" for event in events) == 5 * len(truth)
    rows = csv.DictReader((tmp_path / "enhanced.csv").read_text("utf-8-sig").splitlines())
    assert {row["request_id"]: int(row["output_len"]) for row in rows} == {
        request_id: request.output_len for request_id, request in truth.items()
    }
