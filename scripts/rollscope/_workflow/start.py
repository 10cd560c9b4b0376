"""What happens as the Snakefile is read: check the settings, take the lock and find the sources."""

import gc
import json
import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from rollscope._base import atomic, layout
from rollscope._base.errors import RollscopeError
from rollscope._base.problems import ProblemLog
from rollscope._base.settings import Settings, resolve
from rollscope._prompts import files as prompt_files
from rollscope._prompts.housekeeping import remove_stale
from rollscope._workflow import (
    batches,
    cluster,
    console,
    discovery,
    housekeeping,
    locks,
    snakemake_patches,
    stamps,
)
from rollscope._workflow.run import Run

# Absolute paths reach the Snakefile here, from `rollscope run` and in cluster jobs: on a command
# line they would be read as YAML, pass through a shell, and be resolved a second time.
_DIRECTORIES_VARIABLE = "ROLLSCOPE_DIRECTORIES"


def hand_over_directories(settings: Settings) -> None:
    os.environ[_DIRECTORIES_VARIABLE] = json.dumps({name: settings[name] for name in ("run_dir", "out_dir")})


def open_run(config: Mapping[str, Any], workflow: Any) -> Run:
    """The run to analyse, with out_dir as the working directory."""
    directories = json.loads(os.environ.get(_DIRECTORIES_VARIABLE, "{}"))
    snakemake_patches.mend_planning()
    is_job = not workflow.is_main_process
    try:
        if is_job:
            run = _resume_as_job(directories.get("out_dir", "."))
        else:
            run = _start(resolve({**config, **directories}))
    except (RollscopeError, OSError) as error:
        # Snakemake would print any other exception with its frames.
        sys.exit(f"rollscope: {console.describe(error, str(Path.cwd()))}")
    if not workflow.output_settings.dryrun:
        if not is_job:
            remove_stale(run)
        console.take_over(run, is_verbose=workflow.output_settings.verbose, is_job=is_job)
    return run


def prepare_jobs(run: Run, workflow: Any) -> None:
    # Stop as on Ctrl-C. Snakemake's own handler takes a lock that the interrupted code may hold, and hangs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.freeze()  # or every collection that parsing sets off walks all of Snakemake and pandas
    if workflow.local_exec:
        snakemake_patches.lighten_scheduling(workflow)
    cluster.prepare_submission(workflow, run.out_dir)


def find_sources(settings: Settings, problems: ProblemLog) -> dict[str, list[discovery.SourceFile]]:
    """The run's sources. It must have some or prompts, and none where the outputs go."""
    sources = discovery.find_sources(settings, problems)
    files = [file for files in sources.values() for file in files]
    if not files and not prompt_files.find(settings, ProblemLog()):
        causes = "".join(f" {problem['file']}: {problem['message']}" for problem in problems.rows()[:1])
        raise RollscopeError(
            f"found nothing to read in {settings['run_dir']}. A run has app_stats_iter_*.json, "
            f"vllm_schedule_*.json, request_statistics.csv, *.log, *traces.json or steps*.jsonl.{causes}"
        )
    if inside := [file for file in files if file.path.startswith(settings["out_dir"] + os.sep)]:
        raise RollscopeError(
            f"out_dir {settings['out_dir']} holds the source {inside[0].name}. "
            "Give the outputs a folder of their own."
        )
    return sources


def create_out_dir(settings: Settings) -> None:
    try:
        Path(settings["out_dir"], layout.WORK).mkdir(parents=True, exist_ok=True)
        Path(settings["out_dir"], layout.LOCK).open("a").close()
    except OSError as error:
        raise RollscopeError(
            f"can't write to {settings['out_dir']}: {error.strerror}. "
            "Choose another out_dir (-o with rollscope run)."
        ) from error


def _start(settings: Settings) -> Run:
    problems = ProblemLog()
    sources = find_sources(settings, problems)
    prompts = prompt_files.find(settings, problems)
    create_out_dir(settings)
    os.chdir(settings["out_dir"])
    locks.hold_as_owner(settings["out_dir"])
    hand_over_directories(settings)

    code_digest = stamps.code_digest()
    cuts = batches.cut_long_files(sources, _earlier_cuts())
    run = Run(
        settings=settings,
        code_digest=code_digest,
        file_counts={source: len(files) for source, files in sources.items() if files},
        batches=batches.make_batches(sources, cuts, settings["log_timezone"], code_digest),
        cuts=cuts,
        problems=problems.rows(),
        prompt_files=prompt_files.by_digest(prompts, settings, code_digest),
    )
    housekeeping.recover(run)
    stamps.renew_settings(settings)
    run.save()
    return run


def _resume_as_job(out_dir: str) -> Run:
    os.chdir(out_dir)
    locks.hold_as_job()
    snakemake_patches.keep_in_one_process()
    return Run.load()


def _earlier_cuts() -> dict[str, batches.Cuts]:
    try:
        return msgspec.convert(atomic.read_json(layout.SNAPSHOT)["cuts"], dict[str, batches.Cuts])
    except (FileNotFoundError, KeyError, ValueError):
        return {}
