"""`rollscope run`"""

import argparse
import os
import shlex
import shutil
from collections.abc import Sequence

from rollscope._base.errors import RollscopeError
from rollscope._cli import launch

# Enough for 1,000 iterations. Later options of srun override these.
_ALLOCATION = ("--ntasks=1", "--cpus-per-task=2", "--mem=4G", "--time=60", "--job-name=rollscope")


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    launch.add_arguments(parser)
    parser.add_argument(
        "--srun",
        nargs="?",
        const="",
        metavar="OPTIONS",
        help='run in one Slurm allocation, with any options of srun: --srun="--partition=cpu -c 8"',
    )
    options, passed_on = parser.parse_known_args(arguments)
    run = launch.Launch(options, passed_on)
    if options.srun is not None:
        if not shutil.which("srun"):
            raise RollscopeError("--srun needs Slurm's srun, which is not on PATH.")
        run.check_arguments()
        os.execvp("srun", ["srun", *_ALLOCATION, *shlex.split(options.srun), *run.command()])
    return run.run()
