"""Decode a piece of a file that has one JSON object a line."""

import codecs
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from rollscope._base.problems import ProblemLog
from rollscope._base.words import phrase
from rollscope._formats.reading import json_document
from rollscope._formats.reading.contract import Piece, UnreadableError
from rollscope._formats.reading.encoding import open_as_utf_8
from rollscope._formats.reading.salvage import MalformedError, Salvage

MAX_LINE_BYTES = 64 * 2**20
ROWS_PER_TABLE = 20_000
_BUFFER_BYTES = 2**18
_LINE_ENDS = ("\n", "\r")
_EXAMPLE_BYTES = 200
_EXPLAINED_LINES = 1000
_HEAD_BYTES = 4096
_BRACED = re.compile(rb"(\xef\xbb\xbf)?\s*\{.*\}\s*", re.DOTALL)

T = TypeVar("T")


def read(piece: Piece, problems: ProblemLog, shape: type[T]) -> Iterator[T]:
    """The usable lines. The others are listed."""
    salvage = Salvage(problems, piece.name)
    return parsed(piece, problems, lambda line: json_document.decode(line, shape, salvage))


def parsed(piece: Piece, problems: ProblemLog, parse: Callable[[bytes], T]) -> Iterator[T]:
    """As `read`, for lines that no struct describes. `parse` refuses one with MalformedError."""
    skipped = ProblemLog()
    is_any_usable, refused, unexplained = False, 0, 0
    try:
        for line in _lines(piece, skipped):
            # An indented document has millions of lines, and saying what is wrong with one is slow.
            if refused > _EXPLAINED_LINES and not _BRACED.fullmatch(line):
                unexplained += not line.isspace()
                continue
            try:
                decoded = parse(line)
            except MalformedError as error:
                refused += 1
                _skip(line, error, piece, skipped)
            else:
                is_any_usable = True
                yield decoded
        if unexplained:
            message = phrase("reading.line.malformed", fault=phrase("reading.fault.not_json"))
            skipped.add("bad_record", piece.name, message, count=unexplained)
        if not is_any_usable and skipped.rows() and piece.start == 0 and reaches_end(piece):
            commonest = max(skipped.rows(), key=lambda problem: problem["count"])
            skipped = ProblemLog()
            raise UnreadableError(phrase("reading.file.no_usable_line", cause=commonest["message"]))
    finally:
        problems.extend(skipped.rows())


def batches(records: Iterable[T]) -> Iterator[list[T]]:
    """Enough for one table at a time. If the file breaks off, those before the break precede the error."""
    batch: list[T] = []
    try:
        for record in records:
            batch.append(record)
            if len(batch) == ROWS_PER_TABLE:
                yield batch
                batch = []
    except OSError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def head(piece: Piece) -> bytes:
    """Of its whole file."""
    with open_as_utf_8(piece.path) as file:
        return file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)


def reaches_end(piece: Piece) -> bool:
    return piece.stop is None or piece.stop >= Path(piece.path).stat().st_size


def _skip(line: bytes, error: MalformedError, piece: Piece, skipped: ProblemLog) -> None:
    if not line.removeprefix(codecs.BOM_UTF8).strip():
        return
    if error.position and not line.endswith((b"\n", b"\r")):
        message = phrase("reading.line.unfinished")
    else:
        message = phrase("reading.line.malformed", fault=error.fault)
    skipped.add("bad_record", piece.name, message, _example(line))


def _lines(piece: Piece, skipped: ProblemLog) -> Iterator[bytes]:
    with open_as_utf_8(piece.path) as file:
        if piece.start:
            file.seek(piece.start)
        # In Latin-1 a character is a byte. A text stream also ends a line at a lone carriage return.
        stream = io.TextIOWrapper(file, "latin-1", newline="")
        remaining = math.inf if piece.stop is None else piece.stop - piece.start
        while line := stream.readline(int(min(remaining, MAX_LINE_BYTES + 1))):
            remaining -= len(line)
            if len(line) <= MAX_LINE_BYTES or line.endswith(_LINE_ENDS):
                yield line.encode("latin-1")
                continue
            message = phrase("reading.line.too_long", limit=MAX_LINE_BYTES // 2**20)
            skipped.add("line_too_long", piece.name, message, _example(line.encode("latin-1")))
            while line and not line.endswith(_LINE_ENDS):
                line = stream.readline(int(min(remaining, _BUFFER_BYTES)))
                remaining -= len(line)


def _example(line: bytes) -> str:
    return line[:_EXAMPLE_BYTES].decode(errors="replace").strip()
