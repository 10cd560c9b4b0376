"""The contract between the workflow and an input format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from rollscope._base.problems import ProblemLog


@dataclass(frozen=True)
class Piece:
    """A raw file, or a run of whole lines of one.

    Uncompressed files that grow at their end are cut at newlines, so that only the last piece changes.
    That piece alone may end in an unfinished line.
    """

    source: str  # the name of its format
    path: str  # absolute
    name: str  # as users see it: relative to the run directory
    start: int = 0
    stop: int | None = None  # None: the whole file


@dataclass
class Context:
    problems: ProblemLog
    timezone: str | None = None  # the setting log_timezone, already checked
    # For a format whose lines are `inserted`. Its reader clears this if one line bears on another.
    lines_stand_alone: bool = True


class UnreadableError(Exception):
    """The rest of the file can't be read. The message gives the cause and what to do.

    It is listed as `unreadable_file`, as are OSError, EOFError and zlib.error. Tables that the reader
    yielded before it are kept.
    """


@dataclass(frozen=True, kw_only=True)
class Format:
    """All that the later stages know of a format. They test these traits, and never its name."""

    name: str  # its key under `sources` in summary.json
    glob_setting: str  # the setting in config.yaml that says where its files are
    noun: str  # what one file is called, where a locale file has no word for it
    # Yields tables of bounded size, with any of the columns of `records.SCHEMA`.
    read: Callable[[Piece, Context], Iterator[pa.Table]]
    # Given the start of a file that the globs of several formats match.
    recognises: Callable[[bytes], bool]
    side: Literal["agent", "engine"]  # whose clock its ticks are on
    precedence: int  # from 0 to 99. Where formats disagree on a field, the lowest wins
    # `step`: an id that spells <app_id>--<step> gives the step. `own`: the record's app_id and step stand,
    # whatever its id. `saved`: the id gives both, and a spreadsheet may have changed its letter case.
    id_style: Literal["step", "own", "saved"] = "step"
    # What states a record's iteration: its `file`, which is one whole attempt; the `record` itself; the
    # `markers` around it; or nothing, so that it follows its trajectory.
    iteration_from: Literal["file", "record", "markers"] | None = None
    # How a file grows, and so how little of it is read again: lines are `appended`; lines are `inserted`
    # anywhere below a header; or it is one document, which is held in memory whole.
    growth: Literal["appended", "inserted"] | None = None
    files_numbered_per_iteration: int | None = (
        None  # how fast the number in a file's name rises, if it has one
    )
    has_dates: bool = False  # so its records depend on log_timezone
    is_router_table: bool = False  # its times and status are published as they stand, and never derived
