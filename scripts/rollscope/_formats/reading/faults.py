"""A file that can't be read is a problem to list, and never stops the others."""

import zlib
from collections.abc import Iterator
from typing import TypeVar

from rollscope._base.problems import ProblemLog
from rollscope._base.words import phrase
from rollscope._formats.reading.contract import UnreadableError

READ_ERRORS = (OSError, EOFError, zlib.error)

T = TypeVar("T")


def listing_faults(items: Iterator[T], file: str, problems: ProblemLog) -> Iterator[T]:
    """The items up to the first fault, which is listed as `unreadable_file`."""
    try:
        yield from items
    except UnreadableError as error:
        problems.add("unreadable_file", file, error.message)
    except READ_ERRORS as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        problems.add("unreadable_file", file, phrase("reading.file.failed", cause=cause))
