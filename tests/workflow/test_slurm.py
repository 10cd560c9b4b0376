"""Against a real one-node Slurm."""

import os
import re
import subprocess
import sys
import time
from collections import Counter

import pytest
from snakemake.profiles import ProfileConfigFileParser

from support.components import ROOT, TOOLS, missing, program
from support.live_run import differences, from_scratch, published, small_run
from support.pipeline import attempt, command

ROLLSCOPE = (sys.executable, "-m", "rollscope", "run")
SNAKEMAKE = (sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile")
QUICK = "--slurm-init-seconds-before-status-checks=5"


class Cluster:
    def __init__(self, pid):
        self._enter = [program("nsenter"), f"--target={pid}", "--net", "--mount"]
        self._jobs_seen = 0

    def run(self, *arguments, cwd="/"):
        arguments = [*self._enter, f"--wd={cwd}", *arguments]
        return subprocess.run(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600
        )

    def start(self, *arguments):
        arguments = [*self._enter, *arguments]
        return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def new_jobs(self):
        """What Slurm knows of each job since the last call."""
        lines = self.run("scontrol", "--oneliner", "show", "jobs").stdout.splitlines()
        jobs = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines if line.startswith("JobId")]
        jobs = [job for job in jobs if int(job["JobId"]) > self._jobs_seen]
        self._jobs_seen += len(jobs)
        return jobs


@pytest.fixture(scope="module")
def slurm():
    program("slurmctld")
    if os.geteuid():
        missing("a throwaway Slurm needs root")
    # The cluster lives as long as the command does, and that until its input is closed.
    up = ["bash", TOOLS / "with-slurm.sh", "sh", "-c", "echo $$; cat"]
    environment = os.environ | {"SLURM_TEST_CPUS": "8"}
    with subprocess.Popen(
        up, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Cluster(int(process.stdout.readline()))


@pytest.fixture
def cluster(slurm):
    slurm.new_jobs()
    return slurm


def test_outputs_equal_a_local_runs_and_a_further_iteration_submits_few_jobs(cluster, tmp_path):
    name, out_name = """it's a "run" $(touch oops) {x} 100%""", "the run's {analysis} 分析"
    writer = small_run(tmp_path / name, 4, ("app_stats", "dumps", "csv", "log", "prompts"))
    settings = {
        "language": "zh",
        "spans_glob": """it's "$(touch oops)".json""",
        "prompts": "**/*prompts*.jsonl",
    }
    given = [f"{setting}={value}" for setting, value in settings.items()]

    documented = ["--group-components", "convert=25", "iteration=100", "run=10", "-j", "20"]
    documented += ["--set-resources", "join:mem_mb=2345", "join:runtime=10"]

    first = cluster.run(
        *ROLLSCOPE, name, "-o", out_name, "--profile", "slurm", QUICK, *documented, "-C", *given, cwd=tmp_path
    )

    assert first.returncode == 0, first.stdout
    assert differences(published(tmp_path / out_name), from_scratch(tmp_path / name, **settings)) == []
    jobs = cluster.new_jobs()
    assert len(jobs) == 6, [job["Comment"] for job in jobs]
    assert [job["MinMemoryNode"] for job in jobs if "join" in job["Comment"]] == ["2345M"]
    for job in jobs:
        assert job["JobState"] == "COMPLETED"
        assert int(job["NumCPUs"]) <= 2
        assert 500 < int(job["MinMemoryNode"].removesuffix("M")) < 3000
        assert "00:01:00" <= job["TimeLimit"] <= "00:30:00"

    writer.land()
    directories = [f"run_dir=./{name}", f"out_dir={out_name}"]
    profile = ROOT / "profiles" / "slurm"
    further = cluster.run(*SNAKEMAKE, "--profile", profile, QUICK, "-C", *given, *directories, cwd=tmp_path)

    assert further.returncode == 0, further.stdout
    assert differences(published(tmp_path / out_name), from_scratch(tmp_path / name, **settings)) == []
    assert 4 <= len(cluster.new_jobs()) <= 5
    assert not list(tmp_path.rglob("oops"))


def test_after_a_kill_with_jobs_in_the_queue_and_a_change_the_outputs_equal_scratch(cluster, tmp_path):
    run_dir, out_dir = tmp_path / "run", tmp_path / "out"
    writer = small_run(run_dir, 2)
    assert attempt(run_dir, out_dir=out_dir).status == 0
    writer.land()
    assert attempt(run_dir, "catalog", out_dir=out_dir).status == 0

    with cluster.start(*ROLLSCOPE, run_dir, "-o", out_dir, "--profile=slurm", QUICK) as killed:
        next(line for line in killed.stdout if "submitted with SLURM jobid" in line)
        killed.kill()
    for path in writer.files["app_stats"][0], writer.files["dumps"][0]:
        path.unlink()
    result = attempt(run_dir, out_dir=out_dir)
    while cluster.run("squeue", "--noheader").stdout:
        time.sleep(0.5)

    assert result.status == 0, result.printed
    assert ["join" in job["Comment"] for job in cluster.new_jobs()] == [True]
    assert differences(published(out_dir), from_scratch(run_dir)) == []


def stand_ins(folder, **scripts):
    """A PATH on which these shell scripts come before Slurm's commands."""
    folder.mkdir()
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def show_config(min_job_age_s, accounts):
    return f"echo 'AccountingStorageType = accounting_storage/{accounts}\nMinJobAge = {min_job_age_s} sec'"


@pytest.mark.parametrize(
    ("scontrol", "expected"),
    [
        (show_config(30, "slurmdbd"), "sacct"),
        (show_config(180, "slurmdbd"), "sacct"),
        (show_config(300, "slurmdbd"), "squeue"),
        (show_config(30, "none"), "squeue"),
        ("exit 1", "squeue"),
    ],
)
def test_accounts_are_asked_only_where_the_queue_forgets_soon(scontrol, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", stand_ins(tmp_path / "bin", scontrol=scontrol))

    with (ROOT / "profiles" / "slurm" / "config.yaml").open() as profile:
        assert ProfileConfigFileParser().parse(profile)["slurm-status-command"] == expected


def test_a_job_that_has_left_the_queue_is_noticed(cluster, tmp_path):
    small_run(tmp_path / "run", 1)
    states = f"{program('squeue')} --states=all --noheader --format='%i|%T'"
    path = stand_ins(
        tmp_path / "bin",
        scontrol=show_config(30, "slurmdbd"),
        squeue="true",
        sacct=f'case "$*" in *Account*) ;; *) {states} ;; esac',  # it is also asked for the user's account
    )

    result = cluster.run(
        "env", f"PATH={path}", *ROLLSCOPE, tmp_path / "run", "catalog", "--profile=slurm", QUICK
    )

    assert result.returncode == 0, result.stdout
    assert [job["JobState"] for job in cluster.new_jobs()] == ["COMPLETED"] * 2


def test_srun_runs_it_all_in_one_allocation(cluster, tmp_path):
    small_run(tmp_path / "it's $HOME", 2)

    result = cluster.run(*ROLLSCOPE, "it's $HOME", "--srun=-c 1 --mem=2G", "-C", "language=zh", cwd=tmp_path)

    assert result.returncode == 0, result.stdout
    assert [(job["NumCPUs"], job["MinMemoryNode"]) for job in cluster.new_jobs()] == [("1", "2G")]
    expected = from_scratch(tmp_path / "it's $HOME", language="zh")
    assert differences(published(tmp_path / "it's $HOME" / "analysis"), expected) == []


def test_a_job_that_fails_on_the_cluster_gives_its_own_message(cluster, tmp_path):
    (tmp_path / "app_stats_iter_1_1.json").write_text("{")
    locally = attempt(tmp_path)

    result = cluster.run(*ROLLSCOPE, tmp_path, "--profile=slurm", QUICK)

    assert result.returncode == 1
    assert "app_stats_iter_1_1.json" in locally.printed
    assert result.stdout.endswith(locally.printed[locally.printed.index("rollscope: ") :])
    assert [job["JobState"] for job in cluster.new_jobs()] == ["FAILED"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--default-resources", "slurm_partition=nowhere"], "invalid partition specified: nowhere"),
        (["-o", "it's $HOME"], "can't be passed to a cluster job intact"),
    ],
)
def test_what_cannot_be_submitted_is_explained(arguments, message, cluster, tmp_path):
    small_run(tmp_path / "run", 1)

    result = cluster.run(*ROLLSCOPE, "run", "--profile=slurm", *arguments, cwd=tmp_path)

    assert result.returncode == 1
    assert result.stdout.startswith("rollscope: ")
    assert message in result.stdout
    assert cluster.new_jobs() == []


def test_a_thousand_iterations_make_few_submissions(tmp_path):
    small_run(tmp_path, 1000, ("app_stats", "dumps", "csv"), trajectories=1, engines=1, steps=1)

    def planned_submissions():
        status, plan = command("run", tmp_path, "--profile=slurm", "-n")
        assert status == 0, plan
        return Counter(re.findall(r"^(?:rule|checkpoint) (convert|catalog|join|emit):", plan, re.MULTILINE))

    assert planned_submissions() == {"convert": 24, "catalog": 1}
    assert attempt(tmp_path, "catalog").status == 0
    assert planned_submissions() == {"join": 24, "emit": 24}
