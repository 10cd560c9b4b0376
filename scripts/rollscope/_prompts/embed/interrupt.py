"""On Ctrl-C Snakemake waits for the jobs in its threads, and encoding may have hours to go."""

import signal
import threading
from types import FrameType

from rollscope._base.errors import RollscopeError

_interrupted = threading.Event()


def watch() -> None:
    """Call this from the main thread."""
    _interrupted.clear()
    signal.signal(signal.SIGINT, _note)


def check() -> None:
    if _interrupted.is_set():
        raise RollscopeError("interrupted. What is encoded is kept: run text_table again to go on.")


def _note(number: int, frame: FrameType | None) -> None:
    _interrupted.set()
    raise KeyboardInterrupt
