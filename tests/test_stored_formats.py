"""What users stored with a release must open in every later one. Never regenerate tests/stored/."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import rollscope
from support.components import ROOT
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
        return {(field.name, field.type) for field in schema}

    assert len(rollscope.load(STORED, table)) == rows
    assert columns(STORED) <= columns(current.out_dir)


def test_the_summary_keeps_its_keys(current):
    assert key_paths(json.loads((STORED / "summary.json").read_bytes())) <= key_paths(current.summary)


def test_the_commands_read_stored_outputs(current):
    status, printed = command("explain", STORED, "--iteration", 2)
    assert status == 0, printed
    assert current.summary["iterations"][1]["critical_app_id"] in printed

    status, printed = command("compare", STORED, current.out_dir)
    assert status == 0, printed
    assert command("sql", STORED, "select count(*) n from requests", "--format", "csv") == (0, "n\n91\n")


def test_stored_steps_are_analysed_without_loss(tmp_path):
    shutil.copy(STORED / "steps.jsonl", tmp_path)
    lines = [json.loads(line) for line in (STORED / "steps.jsonl").read_text().splitlines()]

    result = analyse(tmp_path, strict=True)

    assert list(result.requests.vllm_start_tick) == [line["vllm_start_tick"] for line in lines]
    assert list(result.requests.tool) == ["search", "search"]
    assert list(result.table("trajectories").reward) == [1]
