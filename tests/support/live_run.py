"""A run that changes under the workflow, and what the workflow then did and published."""

import re
import shutil
import tempfile
import time
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

from rollscope._simulate import Layout, RunWriter, Scenario
from support.pipeline import analyse

_DAYS = "|".join(str(date.today() + timedelta(days)) for days in (-1, 0, 1))
_TIME_OF_GENERATION = re.compile(rf"({_DAYS})[ T]\d\d:\d\d(:\d\d)?".encode())
_JOB = re.compile(r"^ *(?:local)?(?:rule|checkpoint) (\w+):$", re.MULTILINE)
_MADE = re.compile(r"^made (\S+)", re.MULTILINE)
_PATIENCE_S = 120


def small_run(run_dir, iterations, sources=("app_stats", "dumps", "csv", "log"), layout=(), **scenario):
    """Its writer, which can land more."""
    scenario = Scenario(**{"trajectories": 8, "engines": 2, "steps": 3, **scenario})
    writer = RunWriter(run_dir, scenario, Layout(sources=sources, **dict(layout)))
    writer.land(iterations)
    return writer


def published(out_dir):
    """The bytes of every file that is not hidden, but for the time of generation."""
    files = {path.relative_to(out_dir): path for path in out_dir.rglob("*") if path.is_file()}
    return {
        str(name): _TIME_OF_GENERATION.sub(b"", path.read_bytes())
        if name.suffix in (".txt", ".html")
        else path.read_bytes()
        for name, path in files.items()
        if not any(part.startswith(".") for part in name.parts)
    }


def from_scratch(run_dir, *arguments, **settings):
    with tempfile.TemporaryDirectory() as out_dir:
        return published(analyse(run_dir, *arguments, out_dir=out_dir, **settings).out_dir)


def differences(files, expected):
    return sorted(name for name in files.keys() | expected.keys() if files.get(name) != expected.get(name))


def fingerprints(folder):
    """By path, a value that any write to the file or folder changes."""
    statuses = {str(path.relative_to(folder)): path.lstat() for path in [folder, *folder.rglob("*")]}
    return {name: (status.st_ino, status.st_size, status.st_ctime_ns) for name, status in statuses.items()}


class Jobs:
    """Those of the latest run, from Snakemake's log, and what they made, from their own."""

    def __init__(self, out_dir):
        log = max((out_dir / ".snakemake" / "log").iterdir()).read_text()
        self.rules = Counter(_JOB.findall(log))

        def made(rule):
            paths = re.findall(rf"^ +log: (\S+/{rule}-\S+)", log, re.MULTILINE)
            return [word for path in paths for word in _MADE.findall((out_dir / path).read_text())]

        self.joined = set(made("join"))
        self.iterations = self.joined | set(made("emit"))
        self.converted = Counter(made("convert"))


def replace_folder(folder, original):
    shutil.rmtree(folder)
    shutil.copytree(original, folder)


def wait_until(condition, describe=lambda: ""):
    deadline = time.monotonic() + _PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain: {describe()}"
        time.sleep(0.005)


def appears(folder, pattern):
    return lambda: any(Path(folder).glob(pattern))
