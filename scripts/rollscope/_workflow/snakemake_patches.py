"""Shortcomings of Snakemake 9.27 with many jobs and with groups of them, mended from outside."""

from collections.abc import Callable
from functools import partialmethod
from typing import Any

import snakemake.api  # noqa: F401  (Snakemake's modules import one another, and only this order works)
from snakemake.dag import DAG
from snakemake.jobs import GroupJob
from snakemake.spawn_jobs import SpawnedJobArgsFactory
from snakemake.utils import available_cpu_count


def lighten_scheduling(workflow: Any) -> None:
    """For a local run. A profile can't say this without holding back a cluster's submissions too."""
    scheduler = workflow.scheduler
    # More threads than cores finish no sooner, and each keeps a heap of its own.
    cores = min(workflow.cores, available_cpu_count())
    workflow.global_resources["_cores"] = scheduler.resources["_cores"] = cores
    # Each round weighs every ready job and, under any rate limit, starts a timer for one more round.
    scheduler.subsample = scheduler.subsample or 4 * cores
    scheduler.job_rate_limiter = None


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


def mend_planning() -> None:
    if all(hasattr(DAG, name) for name in ("update_groups", "update_ready", "_check_groups", "_ready")):
        DAG.update_groups = partialmethod(_group_afresh, DAG.update_groups)
        # What holds for a group is worked out again for each member: minutes at 1,000 iterations.
        DAG._check_groups = partialmethod(_check_each_group_once, DAG._check_groups)
        DAG.update_ready = partialmethod(_ask_each_group_once, DAG.update_ready)


def _group_afresh(dag: Any, update_groups: Callable[..., None]) -> None:
    """A run whose catalog exists is grouped twice. The batches would be merged again, and never finish."""
    dag.group_job_factory.cache.clear()
    dag.ready_jobs.difference_update([job for job in dag.ready_jobs if job.is_group()])
    update_groups(dag)


def _check_each_group_once(dag: Any, check_groups: Callable[..., None]) -> None:
    groups_by_job = dag._group
    dag._group = {id(group): group for group in groups_by_job.values()}
    try:
        check_groups(dag)
    finally:
        dag._group = groups_by_job


def _ask_each_group_once(dag: Any, update_ready: Callable[..., bool], jobs: object = None) -> bool:
    answers: dict[int, bool] = {}

    def is_ready(job: object) -> bool:
        key = id(dag._group.get(job, job))
        if key not in answers:
            answers[key] = DAG._ready(dag, job)
        return answers[key]

    dag._ready = is_ready
    try:
        return update_ready(dag, jobs)
    finally:
        del dag._ready
