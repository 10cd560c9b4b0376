"""Gather the source files into batches, which are converted as one. A new iteration changes few of them."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rollscope._formats import formats
from rollscope._formats.reading.contract import Format
from rollscope._workflow.cuts import Cuts
from rollscope._workflow.digests import digest
from rollscope._workflow.discovery import SourceFile
from rollscope._workflow.shards import ITERATIONS_IN_A_ROW

_SMALL_BYTES = 1 << 20
_SMALL_FILE_BATCHES = 8
_LARGE_BYTES = 16 << 20  # worth a job of its own
_GZIP_RATIO = 10
_NUMBER_IN_NAME = re.compile(r"(\d+)[^/]*$")

_Piece = tuple[str, str, int, int | None]  # the fields of a Piece after its source


class Batch(NamedTuple):
    source: str
    pieces: list[_Piece]
    size: int  # bytes, about, once unzipped
    ordinal: int  # batches of like ordinal are converted by the same job
    timezone: str | None
    digest: str  # of its files' content


def make_batches(
    sources: Mapping[str, list[SourceFile]], cuts: Mapping[str, Cuts], timezone: str | None
) -> dict[str, Batch]:
    """By a name that stays the same as the files change."""
    batches = {}
    for source, files in sources.items():
        members: defaultdict[tuple[str, int], list[tuple[_Piece, int, str]]] = defaultdict(list)
        for file in files:
            if file.path in cuts and formats()[source].growth == "appended":
                for ordinal, member in enumerate(_pieces(file, cuts[file.path])):
                    members[f"{file.name}@{ordinal}", ordinal].append(member)
            else:
                whole = (file.path, file.name, 0, None)
                members[_batch_of(file, formats()[source])].append((whole, unzipped_size(file), file.version))
        zone = timezone if formats()[source].has_dates else None
        for (name, ordinal), own in members.items():
            pieces, sizes, _ = zip(*own, strict=True)
            batches[f"{source} {name}"] = Batch(source, [*pieces], sum(sizes), ordinal, zone, digest(own))
    return batches


def unzipped_size(file: SourceFile) -> int:
    return file.size * (_GZIP_RATIO if file.path.endswith(".gz") else 1)


def _pieces(file: SourceFile, cuts: Cuts) -> Iterator[tuple[_Piece, int, str]]:
    start = 0
    for stop, checksum in cuts.stops:
        yield (file.path, file.name, start, stop), stop - start, checksum
        start = stop


def _batch_of(file: SourceFile, source: Format) -> tuple[str, int]:
    """Its name and its ordinal."""
    if source.files_numbered_per_iteration and (number := _NUMBER_IN_NAME.search(file.name)):
        ordinal = int(number[1]) // source.files_numbered_per_iteration // ITERATIONS_IN_A_ROW
        return f"#{ordinal}", ordinal
    scatter = zlib.crc32(file.name.encode())
    if file.size > _SMALL_BYTES or source.growth == "inserted":
        return file.name, scatter if unzipped_size(file) > _LARGE_BYTES else 0
    return f"#small {scatter % _SMALL_FILE_BATCHES}", 0
