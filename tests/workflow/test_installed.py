"""The wheel works away from the checkout, and so do the ways to read its tables."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile

import pytest

import rollscope
from support.components import ROOT
from support.pipeline import command


@pytest.fixture(scope="module")
def out_dir(tmp_path_factory):
    """Written by the installed wheel, with the dependencies that are already here."""
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=ROOT, check=True)
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site packages")
    environment = os.environ | {"PYTHONPATH": str(folder / "site packages")}
    run = [sys.executable, "-m", "rollscope", "run", ROOT / "example", "-o", "out [1]*"]
    subprocess.run(run, cwd=folder, env=environment, check=True)
    return folder / "out [1]*"


def test_the_wheel_carries_the_whole_workflow(out_dir):
    pipeline = out_dir.parent / "site packages" / "rollscope" / "_pipeline"
    (log,) = (out_dir / ".snakemake" / "log").iterdir()

    assert f"Snakefile: {pipeline / 'Snakefile'}" in log.read_text()
    assert (pipeline / "profiles" / "slurm" / "config.yaml").is_file()
    assert json.loads((out_dir / "summary.json").read_bytes())["requests"]["by_status"] == {"ok": 91}


def test_the_version_is_the_projects():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]

    assert command("--version") == (0, f"rollscope {version}\n")


def test_load_gives_a_table_in_the_order_of_its_iterations(out_dir):
    requests = rollscope.load(out_dir, "requests")

    assert len(requests) == 91
    assert requests.iteration.is_monotonic_increasing
    with pytest.raises(rollscope.RollscopeError, match=r"has no table 'request'\. It has: .*requests"):
        rollscope.load(out_dir, "request")
    with pytest.raises(rollscope.RollscopeError, match="has no tables"):
        rollscope.load(out_dir.parent, "requests")


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("table", "n    id    gap\n---  ----  -----\n91   =007  NULL\n"),
        ("csv", "n,id,gap\n91,'=007,\n"),
        ("json", '[{"n":91,"id":"=007","gap":null}]\n'),
    ],
)
def test_sql_prints_in_each_format(form, expected, out_dir):
    query = "select count(*) n, '=007' id, null gap from requests"

    assert command("sql", out_dir, query, "--format", form) == (0, expected)


def test_sql_can_show_a_tick_as_a_time(out_dir):
    query = "select to_timestamp(min(add_tick)::int) at_ from requests"

    status, printed = command("sql", out_dir, query, "--format=json")

    assert (status, printed[:17]) == (0, '[{"at_":"2026-12-')


def test_sql_gives_a_decimal_as_a_json_number(out_dir):
    assert command("sql", out_dir, "select 1.5 x", "--format=json") == (0, '[{"x":1.5}]\n')


def test_a_mistake_in_a_query_gives_duckdbs_message(out_dir):
    status, printed = command("sql", out_dir, "select tft_ms from requests")

    assert status == 1
    assert printed.startswith('rollscope: Binder Error: Referenced column "tft_ms" not found')


def test_sql_ends_quietly_when_its_reader_has_had_enough(out_dir):
    pipe = '"$0" -m rollscope sql "$1" "from requests, range(100)" --format=csv | head -c 9'

    result = subprocess.run(["sh", "-c", pipe, sys.executable, out_dir], capture_output=True, check=True)

    assert (result.stdout, result.stderr) == (b"iteration", b"")
