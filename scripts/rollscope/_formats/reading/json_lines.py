"""Decode a piece of a file that has one JSON object a line."""

import codecs
import io
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

from rollscope._base.problems import ProblemLog
from rollscope._formats.reading import json_document
from rollscope._formats.reading.contract import Piece, UnreadableError

MAX_LINE_BYTES = 64 * 2**20
_BUFFER_BYTES = 2**18
_EXAMPLE_BYTES = 200
_UNFINISHED = "The last line is unfinished, so it is left out. It is read once it is whole."

T = TypeVar("T")


def objects(
    piece: Piece,
    problems: ProblemLog,
    decoder: msgspec.json.Decoder[T],
    salvage: Callable[[dict[str, Any]], T],
) -> Iterator[T]:
    """The usable lines, as `json_document.decode` gives them. The others are listed."""
    skipped = ProblemLog()
    is_any_usable = False
    try:
        for line in _lines(piece, skipped):
            try:
                decoded = json_document.decode(line, decoder, salvage)
            except json_document.MalformedError as error:
                _skip(line, error, piece, skipped)
            else:
                is_any_usable = True
                yield decoded
        if not is_any_usable and skipped.rows() and piece.start == 0 and reaches_end(piece):
            commonest = max(skipped.rows(), key=lambda problem: problem["count"])
            skipped = ProblemLog()
            raise UnreadableError(
                "No line can be used: the file must have one JSON object a line, in UTF-8. "
                + str(commonest["message"])
            )
    finally:
        problems.extend(skipped.rows())


def reaches_end(piece: Piece) -> bool:
    return piece.stop is None or piece.stop >= Path(piece.path).stat().st_size


def _skip(line: bytes, error: json_document.MalformedError, piece: Piece, skipped: ProblemLog) -> None:
    if not line.removeprefix(codecs.BOM_UTF8).strip():
        return
    if error.position and not line.endswith(b"\n"):
        message = _UNFINISHED
    else:
        message = f"A line {error}, so it is left out. Check the file's writer."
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
            message = (
                f"A line is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB, so it is left out. "
                "Write fewer records a line."
            )
            skipped.add("line_too_long", piece.name, message, _example(line))
            while line and not line.endswith(b"\n"):
                line = stream.readline(int(min(remaining, _BUFFER_BYTES)))
                remaining -= len(line)


def _example(line: bytes) -> str:
    return line[:_EXAMPLE_BYTES].decode(errors="replace").strip()
