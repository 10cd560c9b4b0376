"""The convert job: one batch of raw files to Parquet."""

import importlib
import zlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from rollscope import _atomic, _layout, _sql
from rollscope._convert import records
from rollscope._convert.reading import Context, Piece, Reader, UnreadableError
from rollscope._problems import ProblemLog
from rollscope._workflow.batches import Batch

# A join reads whole row groups and the footer of each part, so both are kept small.
_PARTS = "FORMAT parquet, ROW_GROUP_SIZE 8192, ROW_GROUPS_PER_FILE 8"

_PARSED = records.SCHEMA.append(pa.field("source", pa.string())).append(pa.field("file", pa.string()))


def convert(batch: Batch, output: str, allowance: _sql.Allowance) -> None:
    """Write the batch's parts, then `output`, which lists them."""
    context = Context(ProblemLog(), batch.timezone, allowance)
    folder = Path(_layout.CONVERTED_PARTS.format(batch=Path(output).stem))
    _atomic.remove(folder)
    record_count = 0

    def parsed() -> Iterator[pa.RecordBatch]:
        nonlocal record_count
        for piece in batch.pieces:
            for table in _read(piece, context):
                record_count += table.num_rows
                yield from _labelled(table, piece).to_batches()

    with _sql.database(allowance) as db:
        db.register("parsed", pa.RecordBatchReader.from_batches(_PARSED, parsed()))
        db.export("convert/records", folder, _PARTS)
    parts = sorted(str(part) for part in folder.iterdir()) if record_count else []
    _atomic.write_json(output, {"parts": parts, "records": record_count, "problems": context.problems.rows()})


def _read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    read: Reader = importlib.import_module(f"rollscope._convert.readers.{piece.source}").read
    try:
        yield from read(piece, context)
    except UnreadableError as error:
        context.problems.add("unreadable_file", piece.name, str(error))
    except (OSError, EOFError, zlib.error) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        context.problems.add("unreadable_file", piece.name, f"{cause}. It is read again when it changes.")


def _labelled(table: pa.Table, piece: Piece) -> pa.Table:
    table = records.conform(table)
    # Each piece counts its episodes from 0, and the catalog tells them apart by file and episode.
    episodes = pc.add(table["episode"], piece.start)
    table = table.set_column(records.SCHEMA.get_field_index("episode"), "episode", episodes)
    table = table.append_column("source", pa.repeat(piece.source, table.num_rows))
    return table.append_column("file", pa.repeat(piece.name, table.num_rows))
