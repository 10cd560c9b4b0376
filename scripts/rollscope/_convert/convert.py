"""The convert job: one batch of raw files to Parquet."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from rollscope._base import atomic, layout, parquet, sql
from rollscope._base.problems import ProblemLog
from rollscope._formats import formats
from rollscope._formats.reading import records
from rollscope._formats.reading.contract import Context, Piece
from rollscope._formats.reading.faults import listing_faults
from rollscope._workflow.batches import Batch

ALWAYS_STORED = (
    *("source", "file", "kind", "app_id", "step", "raw_id", "match_key", "alias", "row_hash"),
    *("tick", "last_tick"),
    *("iteration", "episode", "position", "assumed_zone", "logged_tick", "rollout_s", "train_step_s"),
    *("role", "retry", "finish_tick"),
)

_ROWS_IDENTIFIED_AT_ONCE = 20_000
# Sorting by time puts an iteration's rows together. A join reads whole row groups and the
# footer of each part, so both are small.
_BYTES_SORTED_AT_ONCE = 160 << 20
_ROWS_PER_PART = 32_768
_ROWS_PER_GROUP = 4096


def convert(batch: Batch, output: str, resources: sql.Resources) -> None:
    """Write the batch's parts, then `output`, which lists them."""
    context = Context(ProblemLog(), batch.timezone)
    folder = Path(layout.CONVERTED_PARTS.format(batch=Path(output).stem))
    atomic.remove(folder)
    parts: list[str] = []
    record_count = 0
    with (
        sql.database(replace(resources, threads=1), has_few_rows=True) as db,
        ThreadPoolExecutor(resources.threads) as pool,
    ):
        labelled = (_labelled(table, piece) for piece in batch.pieces for table in _read(piece, context))
        parsed = _gathered(labelled, len, _ROWS_IDENTIFIED_AT_ONCE)
        if resources.threads > 1:
            parsed = _one_ahead(parsed, pool)
        identified = (_identified(db, table) for table in parsed)
        for run in _gathered(identified, pa.Table.get_total_buffer_size, _BYTES_SORTED_AT_ONCE):
            record_count += run.num_rows
            parts += _write_sorted(run, folder / str(len(parts)), pool)
            del run  # before the next is gathered
    atomic.write_json(output, {"parts": parts, "records": record_count, "problems": context.problems.rows()})


def _read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    read = formats()[piece.source].read
    return filter(len, listing_faults(read(piece, context), piece.name, context.problems))


def _labelled(table: pa.Table, piece: Piece) -> pa.Table:
    columns = dict(zip(table.column_names, records.typed(table).columns, strict=True))
    if "episode" in columns:
        # Each piece counts its episodes from 0, and the catalog tells them apart by file and episode.
        columns["episode"] = pc.add(columns["episode"], piece.start)
    for name, label in (("source", piece.source), ("file", piece.name)):
        columns[name] = pa.repeat(label, len(table))
    return pa.table(columns)


def _gathered(
    tables: Iterator[pa.Table], size_of: Callable[[pa.Table], int], size: int
) -> Iterator[pa.Table]:
    """The tables, joined into contiguous ones of at least `size`."""

    def gather() -> pa.Table | None:
        gathered, total = [], 0
        while total < size and (table := next(tables, None)) is not None:
            gathered.append(table)
            total += size_of(table)
        return pa.concat_tables(gathered, promote_options="default").combine_chunks() if gathered else None

    return takewhile(lambda table: table is not None, (gather() for _ in count()))


def _one_ahead(tables: Iterator[pa.Table], pool: ThreadPoolExecutor) -> Iterator[pa.Table]:
    """Parse the next table while the caller works on this one."""
    coming = pool.submit(next, tables, None)
    while (table := coming.result()) is not None:
        coming = pool.submit(next, tables, None)
        yield table


def _identified(db: sql.Database, table: pa.Table) -> pa.Table:
    table = records.without_unset(table)
    # With every column there, a record's hash does not depend on its neighbours.
    names = [*records.SCHEMA.names, "source"]
    db.register("parsed", records.padded(table, names).select(names))
    identities = db.arrow("convert/identities")
    columns = {name: source[name] for source in (table, identities) for name in source.column_names}
    return pa.table({name: column for name, column in columns.items() if column.null_count < len(table)})


def _write_sorted(run: pa.Table, stem: Path, pool: ThreadPoolExecutor) -> list[str]:
    order = pc.sort_indices(records.padded(run, ["tick"])["tick"])

    def write(start: int) -> str:
        path = f"{stem}-{start // _ROWS_PER_PART}.parquet"
        part = records.padded(run.take(order[start : start + _ROWS_PER_PART]), ALWAYS_STORED)
        parquet.write(part, path, _ROWS_PER_GROUP)
        return path

    return list(pool.map(write, range(0, len(run), _ROWS_PER_PART)))
