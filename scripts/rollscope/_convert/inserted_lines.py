"""Convert only the new lines of a file that grows by lines inserted anywhere, as a sorted table does.

The file is remembered as blocks of lines, with a checksum of each block and of each line. Only a block that
differs is compared line by line, so the rest of the file costs no more than its checksum.
"""

import os
import secrets
from array import array
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

import msgspec
from xxhash import xxh3_64_intdigest

from rollscope._base import atomic, layout, sql
from rollscope._base.conversion import Conversion
from rollscope._base.problems import ProblemLog
from rollscope._convert.convert import convert
from rollscope._formats.reading.contract import Context, Piece

_BLOCK_BYTES = 32 << 10
_BUFFER_BYTES = 1 << 20
_LONGEST_LINE = 64 << 20

_Block = tuple[int, int, bytes]  # its size, its checksum, and those of its lines


class _NotOnlyGrownError(Exception):
    """A line is gone or has changed."""


def convert_growing(
    piece: Piece, timezone: str | None, earlier: Conversion | None, resources: sql.Resources
) -> Conversion:
    """`earlier` is of the same file, by the same code. The result equals that of converting it whole."""
    if earlier and earlier.checksums:
        try:
            return _convert_new_lines(piece, Context(ProblemLog(), timezone), earlier, resources)
        except (_NotOnlyGrownError, OSError):
            pass  # converting it whole lists any fault

    context, version = Context(ProblemLog(), timezone), _version(piece)
    conversion = convert([piece], context, resources)
    if context.lines_stand_alone and conversion.parts and not conversion.problems:
        with Path(piece.path).open("rb") as file:
            blocks = [_block(lines) for lines in iter(lambda: file.readlines(_BLOCK_BYTES), [])]
        if version == _version(piece):
            conversion.checksums = _saved(blocks)
    return conversion


def _convert_new_lines(
    piece: Piece, context: Context, earlier: Conversion, resources: sql.Resources
) -> Conversion:
    known = msgspec.msgpack.decode(Path(str(earlier.checksums)).read_bytes(), type=list[_Block])
    scratch = Path(layout.SPILL, f"{secrets.token_hex(8)}-lines")
    try:
        with Path(piece.path).open("rb", _BUFFER_BYTES) as file, scratch.open("wb") as new_lines:
            blocks = list(_compare(file, known, new_lines))
        added = convert([replace(piece, path=str(scratch))], context, resources)
    finally:
        atomic.remove(scratch)
    if added.problems or not context.lines_stand_alone:
        raise _NotOnlyGrownError
    added.parts += earlier.parts
    added.groups += earlier.groups
    added.record_count += earlier.record_count
    added.has_assumed_zone |= earlier.has_assumed_zone
    added.checksums = _saved(blocks)
    return added


def _compare(file: BinaryIO, known: list[_Block], new_lines: BinaryIO) -> Iterator[_Block]:
    """Yield the file's blocks as they are now, and copy its header and its new lines to `new_lines`."""
    header = file.readline(_LONGEST_LINE)
    if crc32(header) != array("I", known[0][2])[0]:
        raise _NotOnlyGrownError
    new_lines.write(header)
    most_new_bytes = len(header) + file.seek(0, os.SEEK_END) - sum(size for size, _, _ in known)
    file.seek(0)

    for size, checksum, line_checksums in known:
        text = file.read(size)
        if len(text) == size and xxh3_64_intdigest(text) == checksum:
            yield size, checksum, line_checksums
            continue
        file.seek(-len(text), os.SEEK_CUR)
        lines = []
        for expected in array("I", line_checksums):
            while crc32(line := file.readline(_LONGEST_LINE)) != expected:
                new_lines.write(line)
                if not line or new_lines.tell() > most_new_bytes:
                    raise _NotOnlyGrownError
                lines.append(line)
            lines.append(line)
        # It is halved as it grows, to stay cheap to compare.
        middle = len(lines) // 2 if sum(map(len, lines)) > 2 * _BLOCK_BYTES else 0
        yield from map(_block, filter(None, (lines[:middle], lines[middle:])))
    while lines := file.readlines(_BLOCK_BYTES):
        new_lines.writelines(lines)
        yield _block(lines)


def _block(lines: list[bytes]) -> _Block:
    text = b"".join(lines)
    return len(text), xxh3_64_intdigest(text), array("I", map(crc32, lines)).tobytes()


def _saved(blocks: list[_Block]) -> str:
    path = layout.CHECKSUMS.format(secrets.randbits(60))
    with atomic.replacing(path) as partial:
        partial.write_bytes(msgspec.msgpack.encode(blocks))
    return path


def _version(piece: Piece) -> int | None:
    return Path(piece.path).stat().st_ctime_ns if os.access(piece.path, os.R_OK) else None
