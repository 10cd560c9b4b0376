"""Read a log in blocks of whole lines, in bounded memory."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rollscope._convert.reading import Piece
from rollscope._problems import ProblemLog

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 16 << 20
LOOK_BACK_BYTES = 32 << 20
_LOOK_BACK_STEP_BYTES = 256 << 10


@dataclass(frozen=True)
class Block:
    """Whole lines, but for the file's unfinished last one. A carriage return ends a line too."""

    offset: int
    data: bytes


def forwards(piece: Piece, problems: ProblemLog) -> Iterator[Block]:
    """The piece, less its overlong lines. What precedes a read error comes before the error."""
    offset, unfinished, skipping = piece.start, b"", False
    try:
        for chunk in _chunks(piece):
            rest_of_line = _first_break(chunk)
            if not skipping and len(unfinished) + rest_of_line > MAX_LINE_BYTES:
                problems.add(
                    "line_too_long",
                    piece.name,
                    f"A line longer than {MAX_LINE_BYTES >> 20} MiB was skipped, with any record in it. "
                    "Check that this file is a log, and what prints such lines.",
                    f"byte {offset}: {unfinished[:100].decode(errors='replace')}",
                )
                offset, unfinished, skipping = offset + len(unfinished), b"", True
            if skipping:
                offset, skipping = offset + rest_of_line, rest_of_line == len(chunk)
                chunk = chunk[rest_of_line:]
            if whole := _past_last_break(chunk):
                block = Block(offset, unfinished + memoryview(chunk)[:whole])
                offset, unfinished, chunk = offset + len(block.data), chunk[whole:], b""
                yield block
            unfinished += chunk
    except (OSError, EOFError, zlib.error):
        yield Block(offset, unfinished)
        raise
    if unfinished:
        yield Block(offset, unfinished)


def backwards(piece: Piece) -> Iterator[Block]:
    """What precedes the piece, nearest first."""
    stop, limit = piece.start, max(0, piece.start - LOOK_BACK_BYTES)
    with Path(piece.path).open("rb") as file:
        while stop > limit:
            start = file.seek(max(limit, stop - _LOOK_BACK_STEP_BYTES))
            data = file.read(stop - start)
            partial = _first_break(data) + 1 if start > limit else 0
            if partial >= len(data):
                partial = 0
            stop = start + partial
            yield Block(stop, data[partial:])


def _chunks(piece: Piece) -> Iterator[bytes]:
    if piece.path.lower().endswith(".gz"):
        yield from _inflated_chunks(piece.path)
        return
    with Path(piece.path).open("rb") as file:
        file.seek(piece.start)
        while chunk := file.read(
            BLOCK_BYTES if piece.stop is None else min(BLOCK_BYTES, piece.stop - file.tell())
        ):
            yield chunk


def _inflated_chunks(path: str) -> Iterator[bytes]:
    chunk = bytearray()
    with gzip.open(path) as file:
        try:
            # Unlike read(), read1() loses nothing when the stream turns out to be cut short.
            while part := file.read1(min(BLOCK_BYTES, 256 << 10)):
                chunk += part
                if len(chunk) >= BLOCK_BYTES:
                    full, chunk = bytes(chunk), bytearray()
                    yield full
        except (OSError, EOFError, zlib.error):
            yield bytes(chunk)
            raise
    yield bytes(chunk)


def _first_break(data: bytes) -> int:
    """The length of the first line, without its end."""
    newline = data.find(b"\n")
    stop = len(data) if newline < 0 else newline
    carriage_return = data.find(b"\r", 0, stop)
    return stop if carriage_return < 0 else carriage_return


def _past_last_break(data: bytes) -> int:
    newline = data.rfind(b"\n")
    return max(newline, data.rfind(b"\r", newline + 1)) + 1
