"""Three shortcomings of Snakemake 9.27 with groups of jobs, mended from outside."""

from typing import Any

from snakemake.dag import DAG
from snakemake.jobs import GroupJob
from snakemake.spawn_jobs import SpawnedJobArgsFactory


def keep_in_one_process() -> None:
    """A cluster job reads no profile, and would start a new Snakemake for each member of its group."""
    general_args = SpawnedJobArgsFactory.general_args
    SpawnedJobArgsFactory.general_args = lambda *arguments, **named: (
        f"{general_args(*arguments, **named)} --force-use-threads"
    )


def keep_causes_of_failure() -> None:
    """The executor's message, such as why sbatch refused, is logged for a job but not for a group."""
    log_error = GroupJob.log_error
    GroupJob.log_error = lambda job, msg=None, **details: log_error(job, msg, rule_msg=msg, **details)


def check_each_once() -> None:
    """A group is searched for cycles once per member, which takes over a minute at 1,000 iterations."""
    if (check_groups := getattr(DAG, "_check_groups", None)) is None:
        return

    def check_distinct_groups(dag: Any) -> None:
        groups_by_job = dag._group
        dag._group = {id(group): group for group in groups_by_job.values()}
        try:
            check_groups(dag)
        finally:
            dag._group = groups_by_job

    DAG._check_groups = check_distinct_groups
