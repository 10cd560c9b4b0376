"""What jobs on a cluster need beyond the rules: a safe command line, and their errors brought home."""

import logging
import re
import shlex
from pathlib import Path
from typing import Any

from rollscope._base.errors import RollscopeError

_LOG_LINES_SHOWN = 12
_OWN_MESSAGE = re.compile(r"^rollscope: (.*(?:\n  .*)*)", re.MULTILINE)
_EXECUTORS_BOILERPLATE = re.compile(r"\s*(sbatch call:|Detailed failure reason|For further error details)")


def prepare_submission(workflow: Any, out_dir: str) -> None:
    # Snakemake quotes a job's arguments as Python would, not as a shell does. Jobs get the settings
    # from the run's snapshot, which leaves out_dir as the only text of the user's among them.
    workflow.config_settings.config_args = ()
    if workflow.executor_plugin.common_settings.non_local_exec:
        _check_survives_submission(out_dir)


def cause_of_failure(record: logging.LogRecord) -> str | None:
    """Why a cluster job failed: from its log, else from the executor. None if it was no such job."""
    if not (verdict := getattr(record, "rule_msg", None)):
        return None
    logs = [Path(log) for name in ("log", "aux_logs") for log in getattr(record, name, None) or ()]
    text = "".join(log.read_text(encoding="utf-8", errors="replace") for log in logs if log.is_file())
    if own := _OWN_MESSAGE.search(text):
        return own[1]
    verdict = _EXECUTORS_BOILERPLATE.split(verdict)[0]
    return "\n  ".join([verdict, *text.splitlines()[-_LOG_LINES_SHOWN:], *(f"Log: {log}" for log in logs)])


def _check_survives_submission(out_dir: str) -> None:
    is_expanded = "'" in out_dir and any(character in out_dir for character in '"$`')
    # To sbatch, % and \ are special in the name of a log.
    if is_expanded or "%" in out_dir or "\\" in out_dir or shlex.split(repr(out_dir)) != [out_dir]:
        raise RollscopeError(
            f"out_dir {out_dir} can't be passed to a cluster job intact. "
            "Choose one without %, \\ or ', or run in one allocation with --srun."
        )
