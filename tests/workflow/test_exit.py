"""A run's process ends cleanly."""

import subprocess
import sys

from support.live_run import small_run

# Hooks run last first, so this one follows Rollscope's.
RUN_AND_COUNT_FROZEN = """
import atexit, gc, sys
from rollscope._cli.main import main
atexit.register(lambda: print(f"frozen: {gc.get_freeze_count()}"))
sys.exit(main(sys.argv[1:]))
"""


def test_nothing_stays_frozen_at_exit(tmp_path):
    """Or DuckDB outlives the interpreter, which aborts Python 3.14."""
    small_run(tmp_path, 1)

    run = [sys.executable, "-c", RUN_AND_COUNT_FROZEN, "run", tmp_path]
    result = subprocess.run(run, capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    assert result.stdout.endswith("frozen: 0\n")
