"""The contract between the workflow and an input format. docs/adding-a-format.md has an example."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from rollscope._base.problems import ProblemLog
from rollscope._base.words import Phrase, say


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
    # For a format whose lines are `inserted`. Its reader clears this if a line's record could depend on
    # any line but itself and the first, so that new lines can't be read apart from the old.
    lines_stand_alone: bool = True


class UnreadableError(Exception):
    """The rest of the file can't be read. Tables that the reader has already yielded are kept."""

    def __init__(self, message: Phrase | str) -> None:
        """`message` gives the cause and what to do."""
        super().__init__(say(message))
        self.message = message


@dataclass(frozen=True, kw_only=True)
class Format:
    """All that the later stages know of a format. They test these traits, and never its name."""

    name: str  # its key under `sources` in summary.json
    glob_setting: str  # the setting in config.yaml that says where its files are
    noun: str  # what one file is called, where a locale file has no word for it
    # Yields tables of bounded size, with any of the columns of `records.SCHEMA`.
    read: Callable[[Piece, Context], Iterator[pa.Table]]
    # Decides between formats whose globs match the same file, from its first 4 KiB after gunzip.
    recognises: Callable[[bytes], bool]
    side: Literal["agent", "engine"]  # whose clock its ticks are on
    precedence: int  # from 0 to 99. Where formats disagree on a field, the lowest wins
    # What a request id says of a record's app_id and step.
    #   step:  an id that spells <app_id>--<step> gives the step, and the app_id if the record has none
    #   own:   the record's app_id and step stand, whatever its id
    #   saved: the id gives both, and a spreadsheet may have changed its letter case
    id_style: Literal["step", "own", "saved"] = "step"
    # What states a record's iteration. With None, the record follows its trajectory.
    #   file:    the file, which is one whole attempt at an iteration
    #   record:  the record itself
    #   markers: the marker records around it
    iteration_from: Literal["file", "record", "markers"] | None = None
    # How a file grows, and so how little of it is read again. With None, it is one document.
    #   appended: by lines at its end
    #   inserted: by lines anywhere below a header
    growth: Literal["appended", "inserted"] | None = None
    # How much the number in the files' names rises with each iteration, if they have one.
    files_numbered_per_iteration: int | None = None
    records_per_request: int = 1  # as a rule. It only bears on how many iterations are joined at once
    has_dates: bool = False  # so its records depend on log_timezone
    # An engine's record is all of one generated sequence. Otherwise those that share an id and a start are
    # parts of one.
    has_record_per_sequence: bool = False
    shows_preemption: bool = True  # its schedule_tick is the last one, and so moves when a request is resumed
    is_router_table: bool = False  # its times and status are published as they stand, and never derived
