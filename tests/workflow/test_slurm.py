"""Against a real one-node Slurm."""

import os
import re
import subprocess
import sys

import pytest

from support.components import ROOT, TOOLS, missing, program
from support.live_run import differences, from_scratch, published, small_run
from support.pipeline import attempt, command

ROLLSCOPE = (sys.executable, "-m", "rollscope", "run")
SNAKEMAKE = (sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile")


class Cluster:
    def __init__(self, pid):
        self._enter = [program("nsenter"), f"--target={pid}", "--net", "--mount"]
        self._jobs_seen = 0

    def run(self, *arguments, cwd="/"):
        arguments = [*self._enter, f"--wd={cwd}", *arguments]
        return subprocess.run(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600
        )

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

    first = cluster.run(*ROLLSCOPE, name, "-o", out_name, "--profile", "slurm", "-C", *given, cwd=tmp_path)

    assert first.returncode == 0, first.stdout
    assert differences(published(tmp_path / out_name), from_scratch(tmp_path / name, **settings)) == []
    jobs = cluster.new_jobs()
    assert len(jobs) == 5, [job["Comment"] for job in jobs]
    for job in jobs:
        assert job["JobState"] == "COMPLETED"
        assert int(job["NumCPUs"]) <= 2
        assert 500 < int(job["MinMemoryNode"].removesuffix("M")) < 3000  # of two members, not of all
        assert "00:01:00" <= job["TimeLimit"] <= "00:30:00"

    writer.land()
    directories = [f"run_dir=./{name}", f"out_dir={out_name}"]
    profile = ROOT / "profiles" / "slurm"
    further = cluster.run(*SNAKEMAKE, "--profile", profile, "-C", *given, *directories, cwd=tmp_path)

    assert further.returncode == 0, further.stdout
    assert differences(published(tmp_path / out_name), from_scratch(tmp_path / name, **settings)) == []
    assert 4 <= len(cluster.new_jobs()) <= 5
    assert not list(tmp_path.rglob("oops"))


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

    result = cluster.run(*ROLLSCOPE, tmp_path, "--profile=slurm")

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


def test_a_thousand_iterations_make_at_most_a_hundred_submissions(tmp_path):
    small_run(tmp_path, 1000, ("app_stats", "dumps", "csv"), trajectories=1, engines=1, steps=1)

    def planned_submissions():
        """At most: a dry run does not mark the few rules that stay on the submitting node."""
        status, plan = command("run", tmp_path, "--profile=slurm", "-n")
        assert status == 0, plan
        return len(re.findall(r"Group job |^\[.*\]\n(?:rule|checkpoint) ", plan, re.MULTILINE)), plan

    before_the_catalog, _ = planned_submissions()
    assert attempt(tmp_path, "catalog").status == 0
    after_it, plan = planned_submissions()

    assert plan.count("rule join:") == 1000
    assert 40 < before_the_catalog + after_it <= 100
