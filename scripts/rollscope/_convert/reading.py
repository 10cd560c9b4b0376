"""The contract between the workflow and a reader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from rollscope._problems import ProblemLog


@dataclass(frozen=True)
class Piece:
    """A raw file, or a run of whole lines of one.

    Uncompressed line-based files are cut at newlines, so that only the last piece changes as they
    grow. That piece alone may end in an unfinished line.
    """

    source: str  # which reader: app_stats, dump, csv, log, spans or steps
    path: str  # absolute
    name: str  # as users see it: relative to the run directory
    start: int = 0
    stop: int | None = None  # None: the whole file


@dataclass(frozen=True)
class Context:
    problems: ProblemLog
    timezone: str | None = None  # the setting log_timezone, already checked


class UnreadableError(Exception):
    """The rest of the file can't be read. The message gives the cause and what to do.

    It is listed as `unreadable_file`, as are OSError, EOFError and zlib.error. Tables that the reader
    yielded before it are kept.
    """


# Yields tables of bounded size, with any of the columns of `records.SCHEMA`.
Reader = Callable[[Piece, Context], Iterator[pa.Table]]
