"""Cut long files that grow at their end into pieces, so that only the last is converted again."""

import os
import zlib
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rollscope._workflow.digests import digest
from rollscope._workflow.discovery import SourceFile

PIECE_BYTES = 32 << 20
_BLOCK_BYTES = 1 << 20
_THREADS = 4


class Cuts(NamedTuple):
    version: str
    # Where each piece stops, with a digest of all before that: how a line is read may depend on earlier ones.
    stops: list[tuple[int, str]]


def cut_long_files(files: Iterable[SourceFile], known: Mapping[str, Cuts]) -> dict[str, Cuts]:
    """By path."""
    cuts = {}
    for file in files:
        if file.path in known and known[file.path].version == file.version:
            cuts[file.path] = known[file.path]
        elif file.size > PIECE_BYTES and not file.path.endswith(".gz"):
            try:
                cuts[file.path] = _cut(file)
            except OSError:
                continue  # its reader will meet the same fault, and list it
    return cuts


def _cut(file: SourceFile) -> Cuts:
    """At the first newline after each PIECE_BYTES, and at the file's end as it was found."""
    bounds = [0]
    with Path(file.path).open("rb") as stream, ThreadPoolExecutor(_THREADS) as pool:
        while bounds[-1] < file.size:
            stream.seek(bounds[-1] + PIECE_BYTES)
            while (line := stream.readline(_BLOCK_BYTES)) and not line.endswith(b"\n"):
                pass
            bounds.append(min(stream.tell(), file.size))
        checksums = pool.map(partial(_checksum, stream), pairwise(bounds))
        return Cuts(file.version, list(zip(bounds[1:], accumulate(checksums, digest), strict=True)))


def _checksum(stream: BinaryIO, bounds: tuple[int, int]) -> str:
    checksum = 0
    for start in range(*bounds, _BLOCK_BYTES):
        checksum = zlib.crc32(
            os.pread(stream.fileno(), min(_BLOCK_BYTES, bounds[1] - start), start), checksum
        )
    return str(checksum)
