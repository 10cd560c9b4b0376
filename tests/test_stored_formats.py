"""What users stored with a release must open in every later one. Never regenerate tests/stored/."""

import json
import shutil
import tarfile

import pyarrow.parquet as pq
import pytest

import rollscope
from support.components import ROOT
from support.live_run import differences, from_scratch, published
from support.pipeline import analyse, command

STORED = ROOT / "tests" / "stored" / "format_1"
TABLE_ROWS = {"requests": 91, "trajectories": 36, "engines": 6, "iterations": 3}


def key_paths(value, path=()):
    if isinstance(value, dict):
        return {path} | {each for key, item in value.items() for each in key_paths(item, (*path, key))}
    return {path} | key_paths(value[0], path) if isinstance(value, list) and value else {path}


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    return analyse(ROOT / "example", out_dir=tmp_path_factory.mktemp("current"))


@pytest.mark.parametrize(("table", "rows"), TABLE_ROWS.items())
def test_a_stored_table_opens_whole_and_its_columns_are_still_written(table, rows, current):
    def columns(out_dir):
        schema = pq.read_schema(next((out_dir / "tables" / table).iterdir()))
        return [(field.name, field.type) for field in schema]

    assert len(rollscope.load(STORED, table)) == rows
    assert columns(STORED) == columns(current.out_dir)[: len(columns(STORED))]


def test_the_summary_keeps_its_keys(current):
    assert key_paths(json.loads((STORED / "summary.json").read_bytes())) <= key_paths(current.summary)


def test_the_commands_read_stored_outputs(current):
    status, printed = command("explain", STORED, "--iteration", 2)
    assert status == 0, printed
    assert current.summary["iterations"][1]["critical_app_id"] in printed

    status, printed = command("compare", STORED, current.out_dir)
    assert status == 0, printed
    assert command("sql", STORED, "select count(*) n from requests", "--format", "csv") == (0, "n\n91\n")


@pytest.mark.parametrize("stored", ["iter_1.parquet", "iter_2.parquet"])
def test_a_stored_file_opens_among_newer_ones(stored, current, tmp_path):
    shutil.copytree(current.out_dir / "tables", tmp_path / "tables")
    shutil.copy(current.out_dir / "summary.json", tmp_path)
    shutil.copy(STORED / "tables" / "requests" / stored, tmp_path / "tables" / "requests")

    requests = rollscope.load(tmp_path, "requests")
    assert (len(requests), list(requests)) == (91, list(current.requests))
    assert requests["cached_len"].isna().all()
    query = "select count(*) n from requests where cached_len is null"
    assert command("sql", tmp_path, query, "--format", "csv") == (0, "n\n91\n")
    status, printed = command("compare", tmp_path, current.out_dir)
    assert status == 0, printed


def test_stored_steps_are_analysed_without_loss(tmp_path):
    shutil.copy(STORED / "steps.jsonl", tmp_path)
    lines = [json.loads(line) for line in (STORED / "steps.jsonl").read_text().splitlines()]

    result = analyse(tmp_path, strict=True)

    assert list(result.requests.vllm_start_tick) == [line["vllm_start_tick"] for line in lines]
    assert list(result.requests.tool) == ["search", "search"]
    assert list(result.table("trajectories").reward) == [1]


def test_an_out_dir_of_the_first_release_is_brought_up_to_date_in_place(tmp_path):
    with tarfile.open(STORED.parent / "analysed_by_0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for last_iteration in tmp_path.glob("logs/*/*/app_stats_iter_3_*"):
        last_iteration.unlink()
    out_dir, settings = tmp_path / "analysis", {"prompts": "*prompts*.jsonl"}
    earlier = {path: path.stat().st_mtime_ns for path in out_dir.glob(".rollscope/**/*") if path.is_file()}
    assert (out_dir / "traces" / "trajectory_trace_iter_3.json").exists()

    analyse(tmp_path, **settings)

    assert differences(published(out_dir), from_scratch(tmp_path, **settings)) == []
    left = [path.name for path in earlier if path.exists() and path.stat().st_mtime_ns == earlier[path]]
    assert left == ["lock"]
    assert "Nothing to be done" in analyse(tmp_path, **settings).printed
