"""Decode a piece of a file that has one JSON object a line."""

import codecs
import io
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from rollscope._base.problems import ProblemLog
from rollscope._base.words import phrase
from rollscope._formats.reading import json_document
from rollscope._formats.reading.contract import Piece, UnreadableError
from rollscope._formats.reading.salvage import MalformedError, Salvage

MAX_LINE_BYTES = 64 * 2**20
ROWS_PER_TABLE = 20_000
_BUFFER_BYTES = 2**18
_EXAMPLE_BYTES = 200

T = TypeVar("T")


def read(piece: Piece, problems: ProblemLog, shape: type[T]) -> Iterator[T]:
    """The usable lines. The others are listed."""
    salvage = Salvage(problems, piece.name)
    return parsed(piece, problems, lambda line: json_document.decode(line, shape, salvage))


def parsed(piece: Piece, problems: ProblemLog, parse: Callable[[bytes], T]) -> Iterator[T]:
    """As `read`, for lines that no struct describes. `parse` refuses one with MalformedError."""
    skipped = ProblemLog()
    is_any_usable = False
    try:
        for line in _lines(piece, skipped):
            try:
                decoded = parse(line)
            except MalformedError as error:
                _skip(line, error, piece, skipped)
            else:
                is_any_usable = True
                yield decoded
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


def reaches_end(piece: Piece) -> bool:
    return piece.stop is None or piece.stop >= Path(piece.path).stat().st_size


def _skip(line: bytes, error: MalformedError, piece: Piece, skipped: ProblemLog) -> None:
    if not line.removeprefix(codecs.BOM_UTF8).strip():
        return
    if error.position and not line.endswith(b"\n"):
        message = phrase("reading.line.unfinished")
    else:
        message = phrase("reading.line.malformed", fault=error.fault)
    skipped.add("bad_record", piece.name, message, _example(line))


def _lines(piece: Piece, skipped: ProblemLog) -> Iterator[bytes]:
    with io.BufferedReader(pa.input_stream(piece.path), _BUFFER_BYTES) as stream:
        if piece.start:
            stream.seek(piece.start)
        remaining = math.inf if piece.stop is None else piece.stop - piece.start
        while line := stream.readline(int(min(remaining, MAX_LINE_BYTES + 1))):
            remaining -= len(line)
            if len(line) <= MAX_LINE_BYTES or line.endswith(b"\n"):
                yield line
                continue
            message = phrase("reading.line.too_long", limit=MAX_LINE_BYTES // 2**20)
            skipped.add("line_too_long", piece.name, message, _example(line))
            while line and not line.endswith(b"\n"):
                line = stream.readline(int(min(remaining, _BUFFER_BYTES)))
                remaining -= len(line)


def _example(line: bytes) -> str:
    return line[:_EXAMPLE_BYTES].decode(errors="replace").strip()
