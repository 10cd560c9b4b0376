"""Snakemake's ways of looking at a workflow work, and change nothing in out_dir."""

import pytest

from support.components import ROOT
from support.live_run import fingerprints, small_run
from support.pipeline import analyse, command

LOOKS = {
    "-n": "This was a dry-run",
    "--executor=dryrun": "This was a dry-run",
    "--dag": "digraph",
    "--summary": "output_file",
    "--lint": "your workflow is in a good condition",
}


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """`out` has prompts, which the looks leave out, and lacks an iteration of `run`. `done` is up to date."""
    folder = tmp_path_factory.mktemp("looking")
    writer = small_run(folder / "run", 1, ("app_stats", "dumps", "prompts"))
    analyse(folder / "run", out_dir=folder / "out", prompts="*prompts*.jsonl")
    writer.land()
    small_run(folder / "done", 1)
    analyse(folder / "done", slow_engine_ratio=2)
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


def test_a_dry_run_with_nothing_new_finds_nothing_to_do_unless_forced(analysed):
    directories = (analysed / "done", analysed / "done" / "analysis")

    assert look(False, *directories, "-n")[1].endswith("present and up to date).\n")
    assert "rule join:" in look(False, *directories, "-nR", "join")[1]


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_look_makes_no_out_dir(is_bare, analysed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    status, printed = look(is_bare, analysed / "run", tmp_path / "out", "-n")

    assert (status, "checkpoint catalog" in printed) == (0, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("is_bare", [False, True])
def test_snakemakes_report_lands_in_the_current_directory(is_bare, analysed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = fingerprints(analysed)

    status, printed = look(is_bare, analysed / "done", analysed / "done" / "analysis", "--report")

    assert status == 0, printed
    assert "Missing metadata" not in printed
    assert "diagnosis.txt" in (tmp_path / "report.html").read_text()
    assert fingerprints(analysed) == before


@pytest.mark.parametrize(
    ("out_dir", "refusal"), [("analysis", "would replace Rollscope's own report.html"), ("new", "has none")]
)
def test_snakemakes_report_never_replaces_ours_or_tells_of_no_run(out_dir, refusal, analysed, monkeypatch):
    monkeypatch.chdir(analysed / "done" / "analysis")

    status, printed = look(False, analysed / "done", analysed / "done" / out_dir, "--report")

    assert status == 1
    assert refusal in printed
