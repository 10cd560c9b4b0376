"""The threads, memory and time that a job asks for, from the size of its input."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rollscope._base import atomic, layout
from rollscope._base.sql import Resources
from rollscope._workflow.batches import PIECE_BYTES, Batch, unzipped_size
from rollscope._workflow.run import Run

_MB = 1 << 20
_BASE_MEMORY_MB = 600  # Snakemake, pandas, Arrow and an idle DuckDB take half of it
STREAMING_MEMORY_MB = _BASE_MEMORY_MB + 400


@dataclass(frozen=True)
class Needs:
    threads: int
    memory_mb: int
    minutes: int  # generous: a slow shared file system must not time a job out


def of_batch(batch: Batch) -> Needs:
    size_mb = batch.size / _MB
    # JSON documents are parsed whole, one at a time. The other sources stream.
    is_parsed_whole = batch.pieces[0].source in ("app_stats", "dump")
    working_mb = min(4 * size_mb, 16_000 if is_parsed_whole else 800)
    # A long CSV or gzipped log is one job, which a re-run waits for.
    threads = 2 if not is_parsed_whole and batch.size > 2 * PIECE_BYTES else 1
    return Needs(threads, _BASE_MEMORY_MB + math.ceil(working_mb), 2 + math.ceil(size_mb / 200))


def of_iteration(key: str) -> Needs:
    stamp = Path(layout.STAMP.format(key=key))
    records = atomic.read_json(stamp)["records"] if stamp.exists() else 0
    return Needs(1, _BASE_MEMORY_MB + 500 * math.ceil(records / 100_000), 1 + math.ceil(records / 100_000))


def of_run(run: Run) -> Needs:
    size_mb = run.size / _MB
    return Needs(2, _BASE_MEMORY_MB + math.ceil(size_mb / 4), 5 + math.ceil(size_mb / 500))


def of_prompts(run: Run) -> Needs:
    size_mb = sum(unzipped_size(file) for file in run.prompt_files.values()) / _MB
    return Needs(1, STREAMING_MEMORY_MB + math.ceil(min(4 * size_mb, 16_000)), 5 + math.ceil(size_mb / 200))


def granted(threads: int, resources: Any) -> Resources:
    """What Snakemake granted, which a profile or --set-resources may have changed."""
    return Resources(threads, int(resources.mem_mb))
