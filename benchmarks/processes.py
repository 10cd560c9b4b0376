"""Time whole processes, and watch the memory of all that they start."""

import itertools
import os
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

_POLL_EVERY_S = 0.02
_POLLS_PER_SAMPLE = 25  # listing processes is slow enough to disturb what is measured
_MB = 1_000_000


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall_s:7.1f} s  ({self.cpu_s:6.1f} s of CPU)  {self.peak_mb:6,.0f} MB"


def measure(command: Sequence[str | Path], directory: Path | None = None) -> Cost:
    os.sync()  # or it would pay for writing out what came before
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL)
    watched, sampled_peak = psutil.Process(process.pid), 0
    for poll in itertools.count():
        if (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            break
        if poll % _POLLS_PER_SAMPLE == 0:
            with suppress(psutil.Error):
                tree = [watched, *watched.children(recursive=True)]
                sampled_peak = max(sampled_peak, sum(member.memory_info().rss for member in tree))
        time.sleep(_POLL_EVERY_S)
    wall_s = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    usage = ended[2]
    # The kernel's own peak catches what sampling misses, but starts at this process's size.
    is_own_peak = usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = max(sampled_peak, usage.ru_maxrss * 1024 if is_own_peak else 0)
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, peak / _MB)


def median(run: Callable[[], Cost], repeats: int) -> Cost:
    """The times of the middle run, and the most memory of any."""
    costs = sorted((run() for _ in range(repeats)), key=lambda cost: cost.wall_s)
    return replace(costs[repeats // 2], peak_mb=max(cost.peak_mb for cost in costs))


def rollscope_run(run_dir: Path, out_dir: Path, *arguments: str) -> Cost:
    return measure(
        [
            sys.executable,
            "-m",
            "rollscope",
            "run",
            run_dir,
            "-o",
            out_dir,
            "-j8",
            *arguments,
            "--quiet",
            "progress",
        ]
    )


def size_mb(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / _MB


def machine() -> str:
    memory_gb = psutil.virtual_memory().total / 1e9
    cores = f"{psutil.cpu_count()} {platform.machine()} cores"
    return f"{cores}, {memory_gb:.0f} GB, Python {platform.python_version()}"
