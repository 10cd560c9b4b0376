"""A mistake gives one clear message and a non-zero exit, through `rollscope run` and bare Snakemake."""

import os
import shutil
import subprocess
import sys

import pytest

from support.components import ROOT, program
from support.live_run import fingerprints
from support.pipeline import analyse, command

EXAMPLE = ROOT / "example"

# The run directory, its rollscope.yaml, the settings given, and the message.
MISTAKES = {
    "missing": ("nowhere", None, [], "the run directory {cwd}/nowhere does not exist."),
    "a file": ("run/train.log", None, [], "the run directory {cwd}/run/train.log is not a directory."),
    "empty": ("empty", None, [], "found nothing to read in {cwd}/empty. A run has app_stats_iter_*.json"),
    "misspelt": ("run", None, ["langauge=zh"], "there is no setting langauge. Did you mean language?"),
    "no choice": ("run", None, ["language=fr"], "language: 'fr' is not one of ['en', 'zh']"),
    "ill-typed": ("run", None, ["strict=2"], "strict: 2 is not of type 'boolean'"),
    "no zone": ("run", None, ["log_timezone=Mars"], "log_timezone: 'Mars' is no time zone"),
    "not YAML": ("run", "language: [zh", [], "{cwd}/run/rollscope.yaml is not valid YAML"),
    "not settings": ("run", "language=zh", [], "{cwd}/run/rollscope.yaml must hold lines of the form"),
    "misspelt in the file": ("run", "strcit: true", [], "rollscope.yaml: there is no setting strcit."),
}


@pytest.fixture
def cwd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "train.log").write_text("starting\n")
    return tmp_path


def snakemake(*arguments):
    return command("-s", ROOT / "Snakefile", "-j2", *arguments, program="snakemake")


def own_lines(printed):
    """Snakemake names its profile before it reads the workflow."""
    return [line for line in printed.splitlines() if not line.startswith("Using workflow specific profile")]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gives_the_same_one_line_either_way(mistake, cwd):
    run_dir, own_settings, given, message = MISTAKES[mistake]
    if own_settings:
        (cwd / run_dir / "rollscope.yaml").write_text(own_settings)

    status, printed = command("run", run_dir, *(["--config", *given] if given else []))
    bare_status, bare_printed = snakemake("--config", f"run_dir={run_dir}", *given)

    assert (status, bare_status) == (1, 1)
    assert own_lines(bare_printed) == printed.splitlines()
    (line,) = printed.splitlines()
    assert line.startswith("rollscope: ")
    assert message.format(cwd=cwd) in line
    assert not list(cwd.rglob("analysis"))


def test_a_run_dir_that_looks_like_a_number_is_never_taken_for_one(cwd):
    (cwd / "2025_12_10").mkdir()

    assert "Put ./ before the path" in snakemake("--config", "run_dir=2025_12_10")[1]
    assert f"nothing to read in {cwd}/2025_12_10." in snakemake("--config", "run_dir=./2025_12_10")[1]
    assert f"nothing to read in {cwd}/2025_12_10." in command("run", "2025_12_10")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--no-such-option"], "unrecognized arguments: --no-such-option"),
        (["--config", "language"], "name=value pairs"),
        (["--config", "run_dir=other"], "the run directory is given twice"),
        (["--configfile", "nowhere.yaml"], "nowhere.yaml"),
        (["--profile", "nowhere"], "no profile.yaml (or config.yaml) found"),
        (["combined_traces"], "there is no target combined_traces. Did you mean combined_trace?"),
        (["--quiet", "all"], "no request could be read"),
    ],
)
def test_a_mistaken_argument_is_named(arguments, message, cwd):
    status, printed = command("run", "run", *arguments)

    assert status == 1
    assert printed.startswith("rollscope: ")
    assert printed.count("rollscope: ") == 1
    assert len(printed.splitlines()) <= 2
    assert message in printed


def test_watch_refuses_a_mistaken_argument_at_once(cwd):
    assert command("watch", "run", "--bogus") == (1, "rollscope: unrecognized arguments: --bogus\n")


def test_a_profile_of_the_users_may_set_the_out_dir_and_need_not_set_the_cores(cwd):
    (cwd / "mine").mkdir()
    (cwd / "mine" / "config.yaml").write_text("config: [out_dir=elsewhere]")

    status, printed = command("run", EXAMPLE, "--profile", "mine")

    assert status == 0, printed
    assert (cwd / "elsewhere" / "summary.json").exists()


def test_bare_snakemake_writes_only_to_out_dir_and_shares_it_with_rollscope_run(cwd, monkeypatch):
    shutil.copytree(EXAMPLE, "a run's {name} 运行", ignore=shutil.ignore_patterns("analysis"))
    (cwd / "zh.yaml").write_text("language: zh")
    (cwd / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(cwd / "tmp"))
    before = fingerprints(cwd)

    status, printed = snakemake("--config", "run_dir=a run's {name} 运行", "out_dir=out [1]", "language=zh")

    assert status == 0
    assert f"{cwd}/out [1]" in printed
    assert len(printed.splitlines()) < 25
    written = {name.split("/")[0] for name, mark in fingerprints(cwd).items() if before.get(name) != mark}
    assert written - {".", "tmp"} == {"out [1]", ".snakemake"}
    assert not list((cwd / "tmp").iterdir())
    assert {path.parent.name for path in (cwd / ".snakemake").rglob("*") if path.is_file()} <= {"log"}
    again = analyse("a run's {name} 运行", "--configfile", "zh.yaml", out_dir="out [1]")
    assert "Nothing to be done" in again.printed


def test_a_rule_that_wants_more_cores_than_the_machine_grants_still_runs(tmp_path):
    one_core = [program("taskset"), "--cpu-list", str(min(os.sched_getaffinity(0)))]
    run = [sys.executable, "-m", "rollscope", "run", ROOT / "example", "-o", tmp_path, "-j8"]

    result = subprocess.run([*one_core, *run], capture_output=True, text=True, timeout=120)

    assert "91 of 91 requests" in result.stdout, result.stderr
