"""Traces for Perfetto and chrome://tracing: a JSON array with one event a line."""

from pathlib import Path

import msgspec
import pyarrow as pa

from rollscope._base import atomic, layout
from rollscope._base.errors import RollscopeError
from rollscope._base.settings import picked_ranges
from rollscope._base.sql import Database
from rollscope._catalog.catalog import Catalog

OPEN, BETWEEN, CLOSE = b"[\n", b",\n", b"\n]\n"
_PIDS_PER_ATTEMPT = 1_000_000


def write(db: Database, key: str) -> None:
    iteration, attempt = layout.numbers_of(key)
    # It must not depend on other iterations, and Perfetto keeps pid 0 for the kernel.
    pid = (iteration or _PIDS_PER_ATTEMPT) + (attempt - 1) * _PIDS_PER_ATTEMPT
    name = f"Iteration {iteration}" + (f" (attempt {attempt})" if attempt > 1 else "")
    events = db.batches(
        "emit/trace_events",
        timeline=layout.TIMELINE.format(key=key),
        engine_load=layout.ENGINE_LOAD.format(key=key),
        pid=pid,
        critical_app_id=atomic.read_json(layout.FACTS.format(key=key))["analysis"]["critical_app_id"],
    )
    with atomic.replacing(layout.TRACE.format(key=key)) as partial, partial.open("wb") as trace:
        trace.write(OPEN)
        trace.write(
            msgspec.json.encode({"name": "process_name", "ph": "M", "pid": pid, "args": {"name": name}})
        )
        trace.writelines(_end_to_end(batch.column(0)) for batch in events)
        trace.write(CLOSE)


def _end_to_end(texts: pa.StringArray) -> pa.Buffer:
    """Arrow already stores texts one after another, so this costs no copy."""
    _, offsets, characters = texts.buffers()
    bounds = memoryview(offsets).cast("B").cast("i")
    return characters[bounds[texts.offset] : bounds[texts.offset + len(texts)]]


def combine(catalog: str, output: str, combined_iterations: int | str | list[int | str] | None) -> None:
    keys = Catalog.read(catalog).iteration_keys
    if (ranges := picked_ranges(combined_iterations)) is not None:
        keys = [key for key in keys if any(layout.numbers_of(key)[0] in picked for picked in ranges)]
    if not keys:
        raise RollscopeError(f"combined_iterations: the run has no iteration among {combined_iterations}.")
    with atomic.replacing(output) as partial, partial.open("wb") as combined:
        for index, key in enumerate(keys):
            events = memoryview(Path(layout.TRACE.format(key=key)).read_bytes())[len(OPEN) : -len(CLOSE)]
            combined.writelines([BETWEEN if index else OPEN, events])
        combined.write(CLOSE)
