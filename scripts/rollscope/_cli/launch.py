"""The arguments that `rollscope run` and `rollscope watch` share, and what they come to."""

import argparse
import contextlib
import importlib.util
import io
import logging
import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from snakemake import cli as snakemake
from snakemake.common.configfile import load_configfile
from snakemake.exceptions import CliException
from snakemake_interface_common.exceptions import WorkflowError

from rollscope._base import layout, pipeline_files
from rollscope._base.errors import RollscopeError
from rollscope._base.problems import ProblemLog
from rollscope._base.settings import resolve
from rollscope._workflow import console, start


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"{parser.prog} PATH [-o OUT] [options] [snakemake arguments]"
    parser.epilog = "Other arguments go to Snakemake: targets, -n, --config language=zh, --profile slurm."
    parser.add_argument("run_dir", metavar="PATH", help="the run directory")
    parser.add_argument("-o", "--out-dir", metavar="OUT", help="where outputs go (default: PATH/analysis)")
    parser.add_argument("-j", "--jobs", metavar="N", help="cores to use (default: all), or cluster jobs")


class Launch:
    """One call of Snakemake on the installed workflow."""

    def __init__(self, options: argparse.Namespace, passed_on: Sequence[str]) -> None:
        directories = {"run_dir": str(Path(options.run_dir).absolute())}
        if options.out_dir:
            directories["out_dir"] = str(Path(options.out_dir).absolute())
        self._run_dir = directories["run_dir"]
        self._passed_on = [*([f"--jobs={options.jobs}"] if options.jobs else []), *passed_on]
        arguments = [
            f"--snakefile={pipeline_files.SNAKEFILE}",
            f"--workflow-profile={pipeline_files.PROFILES / 'default'}",
            *_with_own_profile(self._passed_on),
        ]
        try:
            with _quiet_parsing():
                self._parser, self._options = snakemake.parse_args(arguments)
            files = self._options.configfile or []
            config = {name: value for file in files for name, value in load_configfile(file).items()}
            config |= snakemake.parse_config(self._options.config)
        except (ValueError, CliException, WorkflowError) as error:
            raise RollscopeError(str(error)) from error
        if self._options.config and "run_dir" in snakemake.parse_config(self._options.config):
            raise RollscopeError("the run directory is given twice: as PATH, and with --config.")
        self._overrides = config | directories
        self.reload_settings()

    def reload_settings(self) -> None:
        self.settings = resolve(self._overrides)

    def run(self) -> bool:
        """Run in this process, so that killing it leaves no job behind."""
        if not Path(self.settings["out_dir"], layout.WORK).is_dir():
            start.find_sources(self.settings, ProblemLog())  # a refusal should leave no folder behind
        start.create_out_dir(self.settings)
        start.hand_over_directories(self.settings)
        self._options.directory = Path(self.settings["out_dir"])
        if self._options.cores is None and self._options.jobs is None:
            self._options.cores = snakemake.parse_cores(os.environ.get("SLURM_CPUS_PER_TASK", "all"))
        with _passing_on_interrupts():
            return bool(snakemake.args_to_api(self._options, self._parser))

    def command(self) -> list[str]:
        """The same run, for a new process."""
        out_dir = f"--out-dir={self.settings['out_dir']}"
        return [sys.executable, "-m", "rollscope", "run", self._run_dir, out_dir, *self._passed_on]


def _with_own_profile(arguments: Sequence[str]) -> list[str]:
    own = f"--profile={pipeline_files.PROFILES / 'slurm'}"
    result: list[str] = []
    for argument in arguments:
        if argument == "slurm" and result[-1:] == ["--profile"]:
            result[-1] = own
        else:
            result.append(own if argument == "--profile=slurm" else argument)
    if own in result and not importlib.util.find_spec("snakemake_executor_plugin_slurm"):
        raise RollscopeError("--profile slurm needs `pip install snakemake-executor-plugin-slurm`.")
    return result


@contextlib.contextmanager
def _passing_on_interrupts() -> Iterator[None]:
    """Snakemake takes Ctrl-C for a failure of the workflow."""
    was_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        logging.disable()
        print(f"rollscope: {console.STOPPING}", file=sys.stderr, flush=True)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    yield
    if was_interrupted:
        raise KeyboardInterrupt


@contextlib.contextmanager
def _quiet_parsing() -> Iterator[None]:
    """Snakemake's parser announces its profiles, and puts a screen of usage before an error."""
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            yield
    except SystemExit as refusal:
        if not refusal.code:
            raise
        raise RollscopeError(re.split("[eE]rror: ", printed.getvalue())[-1].strip()) from refusal
