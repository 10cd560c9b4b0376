"""Run the real workflow, in a process forked from one that has done the slow imports."""

import csv
import importlib
import json
import multiprocessing
import os
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import rollscope

_MAIN_MODULES = {"rollscope": "rollscope._cli.main", "snakemake": "snakemake.cli"}
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["duckdb", "pandas", "pyarrow.dataset", "pyarrow.parquet", "snakemake.cli"])


@dataclass
class Result:
    status: int
    printed: str
    out_dir: Path

    @cached_property
    def summary(self):
        return json.loads((self.out_dir / "summary.json").read_bytes())

    @cached_property
    def requests(self):
        return self.table("requests")

    @cached_property
    def problems(self):
        return self.csv_rows("problems.csv")

    def table(self, name):
        return rollscope.load(self.out_dir, name)

    def csv_rows(self, name):
        with (self.out_dir / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def trace(self, key):
        return json.loads((self.out_dir / "traces" / f"trajectory_trace_iter_{key}.json").read_bytes())

    def slices(self, key):
        return [event for event in self.trace(key) if event["ph"] == "X"]


def _main(program, arguments, output, directory, environment):
    descriptor = os.open(output, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = [program, *arguments]
    sys.exit(importlib.import_module(_MAIN_MODULES[program]).main(arguments))


@contextmanager
def started(*arguments, program="rollscope"):
    """`rollscope ARGUMENTS` as a live process, and a function that gives all that it has printed."""
    with tempfile.NamedTemporaryFile() as output:
        process = _PROCESSES.Process(
            target=_main,
            args=(program, [str(a) for a in arguments], output.name, Path.cwd(), dict(os.environ)),
        )
        process.start()
        try:
            yield process, lambda: Path(output.name).read_bytes().decode()
        finally:
            process.kill()
            process.join()


def command(*arguments, program="rollscope"):
    """The exit status of `rollscope ARGUMENTS`, and all that it printed."""
    with started(*arguments, program=program) as (process, printed):
        process.join()
        return process.exitcode, printed()


def attempt(run_dir, *arguments, out_dir=None, **settings):
    """`rollscope run`, which may fail."""
    config = ["--config", *(f"{name}={value}" for name, value in settings.items())] if settings else []
    destination = ["-o", out_dir] if out_dir else []
    status, printed = command("run", run_dir, *destination, *arguments, *config)
    return Result(status, printed, Path(out_dir or Path(run_dir) / "analysis"))


def analyse(run_dir, *arguments, out_dir=None, **settings):
    """`rollscope run`, which must succeed and account for every record."""
    result = attempt(run_dir, *arguments, out_dir=out_dir, **settings)
    assert result.status == 0, result.printed
    records = dict(result.summary["records"])
    assert records.pop("read") == sum(records.values())
    return result
