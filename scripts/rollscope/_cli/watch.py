"""`rollscope watch`"""

import argparse
import contextlib
import math
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType

from rollscope._base import atomic, layout
from rollscope._base.errors import RollscopeError
from rollscope._cli import launch
from rollscope._emit.watch_text import SummaryChanges
from rollscope._workflow import console, discovery

_LONGEST_REST_S = 60
_LONGEST_RETRY_WAIT_S = 600


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    launch.add_arguments(parser)
    parser.add_argument(
        "--interval", type=float, default=5, metavar="SECONDS", help="between looks at the run (default: 5)"
    )
    options, passed_on = parser.parse_known_args(arguments)
    if not 0 < options.interval < math.inf:
        raise RollscopeError(f"--interval must be a positive number of seconds, not {options.interval}.")
    _on_stop(signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        run = launch.Launch(options, passed_on)
        run.check_arguments()
        _Watch(run, options.interval).follow()
    print("Stopped.", flush=True)
    return 0


class _Watch:
    """Polls, as a shared file system does not report what other hosts write."""

    def __init__(self, run: launch.Launch, interval_s: float) -> None:
        self._run = run
        self._interval_s = interval_s
        self._changes = SummaryChanges()
        self._seen: object = None
        self._retry_at = math.inf
        self._retry_wait_s = 0.0

    def follow(self) -> None:
        settings = self._run.settings
        print(
            f"Watching {settings['run_dir']}. Outputs go to {settings['out_dir']}. Ctrl-C stops.", flush=True
        )
        while True:
            began = time.monotonic()
            self._look()
            # A log that never stops growing must not keep a login node busy all the time.
            time.sleep(max(self._interval_s, min(time.monotonic() - began, _LONGEST_REST_S)))

    def _look(self) -> None:
        try:
            self._run.reload_settings()
        except (RollscopeError, OSError) as error:
            self._say_once(f"rollscope: {error}")
            return
        versions = discovery.versions(self._run.settings)
        if not versions:
            self._say_once("Nothing to read yet.")
        elif (versions, self._run.settings) != self._seen or time.monotonic() >= self._retry_at:
            # Taken before the pass, so that what changes during it starts another.
            self._seen = (versions, self._run.settings)
            self._plan_retry(has_succeeded=_run_pass(self._run.command()))
            self._print_changes()

    def _plan_retry(self, *, has_succeeded: bool) -> None:
        """A full disk or another run's lock goes away with no change to the sources."""
        if has_succeeded:
            self._retry_at, self._retry_wait_s = math.inf, 0
            return
        self._retry_wait_s = min(2 * (self._retry_wait_s or self._interval_s), _LONGEST_RETRY_WAIT_S)
        self._retry_at = time.monotonic() + self._retry_wait_s
        print("That pass failed. Still watching.", file=sys.stderr, flush=True)

    def _print_changes(self) -> None:
        """After a failed pass too, as one that fails by `strict` has all its results."""
        with contextlib.suppress(OSError):
            summary = atomic.read_json(Path(self._run.settings["out_dir"], layout.SUMMARY))
            for line in self._changes.lines(summary):
                print(line, flush=True)

    def _say_once(self, message: str) -> None:
        if self._seen != message:
            print(message, file=sys.stderr, flush=True)
        self._seen = message


def _run_pass(command: list[str]) -> bool:
    """In a new process, which frees the lock and the memory as it ends, and reads upgraded code."""
    # A stop in the middle of starting the process would leave it running, so it has to wait.
    stops: list[int] = []
    _on_stop(lambda number, _: stops.append(number))
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,  # the terminal's Ctrl-C would otherwise reach it twice
    ) as process:
        try:
            _on_stop(signal.default_int_handler)
            if stops:
                raise KeyboardInterrupt
            for line in process.stderr or ():
                if not line.startswith(console.NOTHING_TO_BE_DONE):
                    print(line, end="", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            _stop(process)
            raise
    return process.returncode == 0


def _on_stop(handler: Callable[[int, FrameType | None], object]) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, handler)


def _stop(process: "subprocess.Popen[str]") -> None:
    """Let it cancel its cluster jobs, unless the user insists."""
    process.send_signal(signal.SIGINT)
    try:
        process.communicate()
    finally:
        process.kill()
