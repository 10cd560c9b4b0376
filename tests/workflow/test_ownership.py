"""Rollscope deletes and replaces only what it wrote, and answers from no output whose sources have gone."""

import random
import shutil

import pytest

from rollscope._emit.signatures import is_own_output
from support.components import ROOT
from support.examples import seeds
from support.handmade import Call, write, write_lines
from support.live_run import fingerprints, published, small_run
from support.pipeline import analyse, attempt, command
from support.strangers import scatter

COUNT = "select count(*) from requests"


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("ownership") / "run"
    write_lines(run_dir / "steps.jsonl", [Call("a").step_line(iteration=1)])
    analyse(run_dir)
    return run_dir


@pytest.fixture
def run(analysed, tmp_path):
    return shutil.copytree(analysed, tmp_path / "run")


@pytest.mark.parametrize("seed", seeds(1))
def test_strangers_files_come_through_untouched(seed, tmp_path):
    chance, run_dir, out_dir = random.Random(seed), tmp_path / "run", tmp_path / "out"
    writer = small_run(run_dir, 2, ("app_stats", "dumps", "prompts"))
    strangers = scatter(out_dir, chance)

    analyse(run_dir, "combined_trace", out_dir=out_dir, prompts="*prompts*.jsonl")
    strangers |= scatter(out_dir, chance)
    before = fingerprints(out_dir)
    for path in (writer.files["app_stats"][-1], *writer.files["dumps"]):
        path.unlink()
    result = analyse(run_dir, out_dir=out_dir)

    after = fingerprints(out_dir)
    assert [name for name in strangers if before[name] != after.get(name)] == []
    assert {name: (out_dir / name).read_bytes() for name in strangers} == strangers
    assert not {"trajectory_tracing.json", "tables/prompts/prompts.parquet"} & after.keys()
    assert len(result.requests) == result.summary["requests"]["total"]


@pytest.mark.parametrize(
    "name", ["report.html", "summary.json", "trajectory_tracing.json", "traces/trajectory_trace_iter_7.json"]
)
def test_a_file_with_an_outputs_name_is_refused_before_anything_changes(name, analysed, tmp_path):
    write(tmp_path / name, "mine")
    before = fingerprints(tmp_path)

    result = attempt(analysed, out_dir=tmp_path)

    assert result.status == 1
    assert f"holds {name}, which Rollscope did not write" in result.printed
    assert fingerprints(tmp_path) == before


def test_bare_snakemake_refuses_too(analysed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "out" / "report.html", "mine")
    before = fingerprints(tmp_path / "out")
    settings = [f"run_dir={analysed}", "out_dir=out"]

    status, printed = command("-s", ROOT / "Snakefile", "-j1", "--config", *settings, program="snakemake")

    assert (status, "did not write" in printed) == (1, True)
    assert fingerprints(tmp_path / "out") == before


@pytest.mark.parametrize("has_working_files", [True, False])
def test_files_that_come_later_are_a_strangers_too(has_working_files, run):
    if not has_working_files:
        shutil.rmtree(run / "analysis" / ".rollscope")
    names = [
        "tables/prompts/prompts.parquet",
        "traces/trajectory_trace_iter_9.json",
        "trajectory_tracing.json",
    ]
    mine = [write(run / "analysis" / name, '{"traceEvents": []}') for name in names]

    assert f"holds {', '.join(names)}, which" in attempt(run).printed

    for path in mine:
        path.unlink()
    analyse(run)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_output_is_known_by_its_content(language, tmp_path):
    small_run(tmp_path, 1, ("app_stats", "prompts"))
    out_dir = analyse(tmp_path, "combined_trace", prompts="*prompts*.jsonl", language=language).out_dir
    assert [name for name in published(out_dir) if not is_own_output(out_dir / name)] == []


@pytest.mark.parametrize("out_dir", ["analysis", "../elsewhere"])
def test_a_source_that_lands_in_an_out_dir_is_read(out_dir, run):
    write_lines(run / "analysis" / "steps-late.jsonl", [Call("b", at=100).step_line(iteration=2)])
    assert analyse(run, out_dir=run / out_dir, strict="true").summary["requests"]["total"] == 2


def test_when_every_source_turns_unreadable_the_outputs_go(run):
    write(run / "steps.jsonl", "damaged\n")

    assert attempt(run).status == 1

    assert [path.name for path in (run / "analysis").rglob("[!.]*.*") if "/." not in str(path)] == []
    assert "has no tables" in command("sql", run / "analysis", COUNT)[1]


def test_when_the_sources_have_gone_the_outputs_stay_and_are_marked(run):
    (run / "steps.jsonl").rename(run / "away")
    assert attempt(run).status == 1
    assert "is stale" in command("sql", run / "analysis", COUNT)[1]
    assert "is stale" in command("explain", run / "analysis", "--iteration=1")[1]

    (run / "away").rename(run / "steps.jsonl")
    analyse(run)
    assert "is stale" not in command("sql", run / "analysis", COUNT)[1]
