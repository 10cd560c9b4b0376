"""What the terminal shows of a run. Snakemake's log file still has every job."""

import logging
import sys
import time
from pathlib import Path

import duckdb
from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

from rollscope import _atomic, _layout
from rollscope._emit.closing_lines import closing_lines
from rollscope._errors import RollscopeError
from rollscope._problems import LOSSES
from rollscope._workflow.run import Run

_SECONDS_BETWEEN_PROGRESS_LINES = 5
_EXPLAINED_BY_MESSAGE = (RollscopeError, OSError, duckdb.IOException, duckdb.OutOfMemoryException)
_ECHOES_OF_FAILURE = ("Exiting because a job", "At least one job did not", "Error in rule", "Removing output")


def take_over(run: Run, *, is_verbose: bool) -> None:
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.filters.insert(0, _Brevity(run, is_verbose))


def print_closing_lines(run: Run) -> None:
    if Path(_layout.SUMMARY).exists():
        print("\n".join(closing_lines(_atomic.read_json(_layout.SUMMARY), run.settings)), flush=True)


def fail_on_losses(run: Run) -> None:
    problems = _atomic.read_json(_layout.SUMMARY)["problems"]
    if losses := [f"{count:,} {kind}" for kind, count in problems.items() if kind in LOSSES]:
        print_closing_lines(run)
        listing = Path(run.out_dir, _layout.PROBLEMS)
        raise RollscopeError(f"strict is set, and input was lost: {', '.join(losses)}. See {listing}.")


class _Brevity(logging.Filter):
    """Lets through warnings, errors and a line of progress now and then."""

    def __init__(self, run: Run, is_verbose: bool) -> None:
        super().__init__()
        self._run = run
        self._is_verbose = is_verbose
        self._last_progress = time.monotonic()
        self._explained: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        event, message = getattr(record, "event", None), str(record.msg)
        if message == NOTHING_TO_BE_DONE_MSG:
            # Snakemake calls no handler in this case.
            print(message, file=sys.stderr, flush=True)
            print_closing_lines(self._run)
            return False
        if self._is_verbose:
            return True
        if event == LogEvent.PROGRESS:
            return self._is_progress_due()
        if event == LogEvent.ERROR and self._explain(sys.exception()):
            return False
        is_echo = event == LogEvent.JOB_ERROR or any(echo in message for echo in _ECHOES_OF_FAILURE)
        if is_echo and self._explained:
            return False
        return record.levelno >= logging.WARNING or "submitted with SLURM jobid" in message

    def _is_progress_due(self) -> bool:
        if time.monotonic() - self._last_progress < _SECONDS_BETWEEN_PROGRESS_LINES:
            return False
        self._last_progress = time.monotonic()
        return True

    def _explain(self, error: BaseException | None) -> bool:
        """Print the cause of a job's failure without frames, unless it is a fault of the code."""
        while error is not None and not isinstance(error, _EXPLAINED_BY_MESSAGE):
            error = error.__context__
        if error is not None and str(error) not in self._explained:
            self._explained.add(str(error))
            print(f"rollscope: {error}", file=sys.stderr, flush=True)
        return error is not None
