"""Snakemake's ways of looking at a workflow work, and change nothing in out_dir."""

import pytest

from support.components import ROOT
from support.live_run import fingerprints, small_run
from support.pipeline import analyse, command

LOOKS = {
    "-n": "This was a dry-run",
    "--dag": "digraph",
    "--summary": "output_file",
    "--lint": "your workflow is in a good condition",
}


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """With prompts, which the looks leave out, and with an iteration that has landed since."""
    folder = tmp_path_factory.mktemp("looking")
    writer = small_run(folder / "run", 1, ("app_stats", "dumps", "prompts"))
    analyse(folder / "run", out_dir=folder / "out", prompts="*prompts*.jsonl")
    writer.land()
    return folder


def look(is_bare, run_dir, out_dir, *arguments):
    settings = ["--config", "slow_engine_ratio=2"]
    if not is_bare:
        return command("run", run_dir, "-o", out_dir, *arguments, *settings)
    directories = [f"run_dir={run_dir}", f"out_dir={out_dir}"]
    return command("-s", ROOT / "Snakefile", *arguments, *settings, *directories, program="snakemake")


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize("option", LOOKS)
def test_a_look_changes_nothing(option, is_bare, analysed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = fingerprints(analysed)

    status, printed = look(is_bare, analysed / "run", analysed / "out", option)

    assert status == 0, printed
    assert LOOKS[option] in printed
    assert fingerprints(analysed) == before


def test_a_dry_run_with_nothing_new_finds_nothing_to_do(tmp_path):
    small_run(tmp_path, 1)
    analyse(tmp_path)

    assert "Nothing to be done" in command("run", tmp_path, "-n")[1]


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_look_makes_no_out_dir(is_bare, analysed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    status, printed = look(is_bare, analysed / "run", tmp_path / "out", "-n")

    assert (status, "checkpoint catalog" in printed) == (0, True)
    assert not (tmp_path / "out").exists()


def test_snakemakes_report_has_the_jobs_and_never_replaces_ours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_run(tmp_path / "run", 1)
    out_dir = analyse(tmp_path / "run", slow_engine_ratio=2).out_dir
    before = fingerprints(out_dir)

    status, printed = look(False, tmp_path / "run", out_dir, "--report")
    refusal = look(True, tmp_path / "run", out_dir, "--report")

    assert status == 0, printed
    assert "Missing metadata" not in printed
    assert "diagnosis.txt" in (tmp_path / "report.html").read_text()
    assert refusal[0] == 1
    assert "would replace Rollscope's own report.html" in refusal[1]
    assert fingerprints(out_dir) == before
