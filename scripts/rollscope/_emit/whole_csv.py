"""request_statistics_enhanced.csv, put together from the iterations' parts.

It can be gigabytes long, so it is not copied for each new iteration. It has a second, private name, under
which it outlives Snakemake's removal of the output, and there only its end is written again.
"""

import os
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from rollscope._base import atomic, layout
from rollscope._emit.enhanced_csv import HEADER

_UNSEALED = ".unsealed"

_Part = tuple[str, str, int]  # an iteration's key and digest, and where its rows end


def write_whole_csv(digests: Mapping[str, str], output: str) -> None:
    """`digests` are by key, in order."""
    whole, listing = Path(layout.GROWING_CSV), Path(layout.GROWING_CSV_PARTS)
    parts = _still_right(whole, listing, digests)
    for outdated in (listing, listing.with_suffix(_UNSEALED)):
        atomic.remove(outdated)
    if not parts:
        atomic.write_text(whole, HEADER)
    with whole.open("r+b") as file:
        file.seek(file.truncate(parts[-1][2] if parts else len(HEADER)))
        for key in [*digests][len(parts) :]:
            with pa.memory_map(layout.CSV_PART.format(key=key)) as part:
                file.write(part.read_buffer())
            parts.append((key, digests[key], file.tell()))
    try:
        Path(output).hardlink_to(whole)
    except OSError:  # the file system has no links
        whole.replace(output)
    else:
        atomic.write_json(listing.with_suffix(_UNSEALED), parts)


def seal() -> None:
    """Once Snakemake has touched the output, note its mtime, by which a later edit will show."""
    listing = Path(layout.GROWING_CSV_PARTS)
    if (unsealed := listing.with_suffix(_UNSEALED)).exists():
        os.utime(unsealed, ns=(0, Path(layout.GROWING_CSV).stat().st_mtime_ns))
        unsealed.replace(listing)


def _still_right(whole: Path, listing: Path, digests: Mapping[str, str]) -> list[_Part]:
    """The leading parts that may stay. None may if a user has edited the file, or keeps a link to it."""
    if not (whole.exists() and listing.exists()):
        return []
    earlier: list[_Part] = atomic.read_json(listing)
    if whole.stat().st_nlink > 1 or whole.stat().st_mtime_ns != listing.stat().st_mtime_ns:
        return []
    same = [
        (key, digest) == wanted for (key, digest, _), wanted in zip(earlier, digests.items(), strict=False)
    ]
    return earlier[: [*same, False].index(False)]
