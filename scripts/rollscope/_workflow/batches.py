"""Share the source files among convert jobs, so that a new iteration changes few of them."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from rollscope._formats.reading.contract import Piece
from rollscope._workflow.discovery import SourceFile
from rollscope._workflow.stamps import digest

PIECE_BYTES = 32 << 20
_BLOCK_BYTES = 1 << 20
_GZIP_RATIO = 10

# A job per file would cost more than the parsing does.
_NUMBERS_PER_BATCH = {"app_stats": 8, "dump": 16}
_SMALL_FILE_BATCHES = 8
_LINE_BASED = ("log", "spans", "steps")
_WITH_DATES = ("log", "csv")


@dataclass(frozen=True)
class Batch:
    pieces: list[Piece]
    size: int  # bytes, about, once unzipped
    timezone: str | None


@dataclass(frozen=True)
class Cuts:
    """Where a long file is cut, each place with a checksum of all before it."""

    version: str
    checksums: list[tuple[int, int]]


def cut_long_files(sources: Mapping[str, list[SourceFile]], known: Mapping[str, Cuts]) -> dict[str, Cuts]:
    cuts = {}
    for file in (file for source in _LINE_BASED for file in sources[source]):
        if file.path in known and known[file.path].version == file.version:
            cuts[file.path] = known[file.path]
        elif file.size > PIECE_BYTES and not file.path.endswith(".gz"):
            try:
                cuts[file.path] = Cuts(file.version, list(_checksums(file)))
            except OSError:
                continue  # its reader will meet the same fault, and list it
    return cuts


def make_batches(
    sources: Mapping[str, list[SourceFile]], cuts: Mapping[str, Cuts], timezone: str | None, code_digest: str
) -> dict[str, Batch]:
    """Batches by name. The name is a digest of all that the batch's records depend on."""
    groups: defaultdict[tuple[str, str], list[tuple[Piece, int, object]]] = defaultdict(list)
    for source, files in sources.items():
        for file in files:
            if file.path not in cuts:
                piece = Piece(source, file.path, file.name)
                groups[source, _group(source, file)].append((piece, unzipped_size(file), file.version))
                continue
            start = 0
            for stop, checksum in cuts[file.path].checksums:
                piece = Piece(source, file.path, file.name, start, stop)
                groups[source, f"{file.name}@{start}"].append((piece, stop - start, checksum))
                start = stop

    batches = {}
    for (source, _), members in sorted(groups.items()):
        zone = timezone if source in _WITH_DATES else None
        name = f"{source}-{digest(members, zone, code_digest)}"
        batches[name] = Batch([piece for piece, _, _ in members], sum(size for _, size, _ in members), zone)
    return batches


def unzipped_size(file: SourceFile) -> int:
    return file.size * (_GZIP_RATIO if file.path.endswith(".gz") else 1)


def _group(source: str, file: SourceFile) -> str:
    if source in _NUMBERS_PER_BATCH and (number := re.search(r"\d+", Path(file.name).name)):
        return str(int(number[0]) // _NUMBERS_PER_BATCH[source])
    if file.size > _BLOCK_BYTES:
        return file.name
    return f"small-{zlib.crc32(file.name.encode()) % _SMALL_FILE_BATCHES}"


def _checksums(file: SourceFile) -> Iterator[tuple[int, int]]:
    """Cut at the first newline after each PIECE_BYTES, and at the file's end as it was found."""
    checksum = start = position = 0
    with Path(file.path).open("rb") as stream:
        while position < file.size:
            missing = start + PIECE_BYTES - position
            limit = min(_BLOCK_BYTES, file.size - position)
            block = stream.read(min(limit, missing)) if missing > 0 else stream.readline(limit)
            if not block:
                break
            checksum = zlib.crc32(block, checksum)
            position += len(block)
            if missing <= 0 and block.endswith(b"\n"):
                yield position, checksum
                start = position
    if position > start:
        yield position, checksum
