"""Cut long files that grow at their end into pieces, so that only the last is converted again."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64

from rollscope._formats.reading.encoding import is_utf_16
from rollscope._workflow.discovery import SourceFile

PIECE_BYTES = 32 << 20
_BLOCK_BYTES = 1 << 20


class Cuts(NamedTuple):
    version: str
    # Where each piece stops, with a checksum of all before that, as earlier lines may bear on later ones.
    stops: list[tuple[int, str]]


def cut_long_files(files: Iterable[SourceFile], known: Mapping[str, Cuts]) -> dict[str, Cuts]:
    """By path."""
    cuts = {}
    for file in files:
        if file.path in known and known[file.path].version == file.version:
            cuts[file.path] = known[file.path]
        elif file.size > PIECE_BYTES and not file.path.endswith(".gz"):
            try:
                if not is_utf_16(file.path):
                    cuts[file.path] = Cuts(file.version, list(_cut(file)))
            except OSError:
                continue  # its reader will meet the same fault, and list it
    return cuts


def _cut(file: SourceFile) -> Iterator[tuple[int, str]]:
    """At the first newline after each PIECE_BYTES, and at the file's end as it was found."""
    checksum, start, position = xxh3_64(), 0, 0
    with Path(file.path).open("rb") as stream:
        while position < file.size:
            missing = start + PIECE_BYTES - position
            limit = min(_BLOCK_BYTES, file.size - position)
            block = stream.read(min(limit, missing)) if missing > 0 else stream.readline(limit)
            if not block:
                break
            checksum.update(block)
            position += len(block)
            if missing <= 0 and block.endswith(b"\n"):
                yield position, checksum.hexdigest()
                start = position
    if position > start:
        yield position, checksum.hexdigest()
