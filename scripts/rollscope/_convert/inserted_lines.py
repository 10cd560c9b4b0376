"""Convert only the new lines of a file that grows by lines inserted anywhere, as a sorted table does.

The lines are known by their hashes, so the rest of the file costs about as much as a checksum.
"""

import os
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollscope._base import atomic, layout, sql
from rollscope._base.conversion import Conversion
from rollscope._base.problems import ProblemLog
from rollscope._convert.convert import convert
from rollscope._formats.reading.contract import Context, Piece

_BLOCK_BYTES = 8 << 20

_Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class _Lines:
    hashes: _Hashes  # the header's first
    ends: NDArray[np.int64]

    def to_keep(self) -> _Hashes:
        return np.concatenate([self.hashes[:1], np.sort(self.hashes[1:])])


def convert_growing(
    piece: Piece, timezone: str | None, earlier: Conversion | None, resources: sql.Resources
) -> Conversion:
    """`earlier` is of the same file, by the same code. The result equals that of converting it whole."""
    try:
        before = Path(piece.path).stat()
        lines = _hash_lines(piece.path, resources)
    except OSError:
        return convert([piece], Context(ProblemLog(), timezone), resources)  # which lists the fault
    hashes = lines.to_keep()

    context, conversion = Context(ProblemLog(), timezone), None
    is_hashed_whole = len(lines.ends) > 0 and lines.ends[-1] == before.st_size
    if is_hashed_whole and earlier and earlier.line_hashes:
        inserted = _inserted(np.load(earlier.line_hashes), hashes)
        if inserted is not None:
            added = _convert_lines(piece, lines, inserted, context, resources)
            if context.lines_stand_alone and not added.problems:
                conversion = _both(earlier, added)
    if conversion is None:
        context = Context(ProblemLog(), timezone)
        conversion = convert([piece], context, resources)

    can_grow = is_hashed_whole and context.lines_stand_alone and not conversion.problems
    if can_grow and Path(piece.path).stat().st_ctime_ns == before.st_ctime_ns:
        conversion.line_hashes = layout.LINE_HASHES.format(secrets.randbits(60))
        with atomic.replacing(conversion.line_hashes) as partial, partial.open("wb") as file:
            np.save(file, hashes)
    return conversion


def _hash_lines(path: str, resources: sql.Resources) -> _Lines:
    """Of the lines that end in a newline. It stops at one that is longer than a block."""
    hashes, ends, position = [np.empty(0, np.uint64)], [np.empty(0, np.int64)], 0
    with sql.database(resources) as db, Path(path).open("rb") as file:
        while True:
            block = os.pread(file.fileno(), _BLOCK_BYTES, position)
            bounds = np.append(0, np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1)
            if len(bounds) == 1:
                return _Lines(np.concatenate(hashes), np.concatenate(ends))
            buffers = [None, pa.py_buffer(bounds), pa.py_buffer(block)]
            db.register(
                "lines",
                pa.table({"line": pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)}),
            )
            hashes.append(db.arrow("convert/line_hashes")["hash"].to_numpy())
            ends.append(position + bounds[1:])
            position += int(bounds[-1])


def _inserted(earlier: _Hashes, now: _Hashes) -> _Hashes | None:
    """The hashes that are new. None if the header changed, or a line is gone, changed or repeated anew."""
    is_known = np.zeros(len(now) - 1, dtype=bool)
    if len(earlier) > 1:
        is_known = earlier[1:].take(earlier[1:].searchsorted(now[1:]), mode="clip") == now[1:]
    if earlier[0] != now[0] or not np.array_equal(now[1:][is_known], earlier[1:]):
        return None
    return now[1:][~is_known]


def _convert_lines(
    piece: Piece, lines: _Lines, hashes: _Hashes, context: Context, resources: sql.Resources
) -> Conversion:
    numbers = np.flatnonzero(pc.is_in(pa.array(lines.hashes[1:]), pa.array(hashes)))
    ranges = [(0, lines.ends[0]), *zip(lines.ends[numbers], lines.ends[numbers + 1], strict=True)]
    scratch = Path(layout.SPILL, f"{secrets.token_hex(8)}-lines")
    try:
        with Path(piece.path).open("rb") as whole, scratch.open("wb") as new:
            new.writelines(os.pread(whole.fileno(), end - start, start) for start, end in ranges)
        return convert([replace(piece, path=str(scratch))], context, resources)
    finally:
        atomic.remove(scratch)


def _both(earlier: Conversion, added: Conversion) -> Conversion:
    added.parts += earlier.parts
    added.groups += earlier.groups
    added.record_count += earlier.record_count
    added.has_assumed_zone |= earlier.has_assumed_zone
    return added
