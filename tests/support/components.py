"""Real components that tests use. A missing one skips the test, or fails it in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "tests" / "tools"


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not on PATH")


def path_from(variable, purpose):
    value = os.environ.get(variable)
    if not value or not Path(value).exists():
        missing(f"set {variable} to {purpose}")
    return Path(value).resolve()


def real_run(name):
    return path_from("ROLLSCOPE_REAL_RUNS", "the folder of real runs") / name


def legacy_scripts():
    return path_from("ROLLSCOPE_LEGACY_DIR", "the folder of the two legacy scripts")
