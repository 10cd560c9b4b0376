"""index.parquet: one row per text of the prompt table, with the place of its tensor."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope._base import atomic, layout
from rollscope._base.errors import RollscopeError
from rollscope._prompts.embed.recipe import Recipe
from rollscope._prompts.embed.shards import Entry
from rollscope._prompts.text import hash_of

_TEXTS_AT_ONCE = 2048
_SCHEMA = pa.schema(
    {
        "text": pa.string(),
        "file": pa.string(),
        "tensor": pa.string(),
        "tokens": pa.int64(),
        "is_truncated": pa.bool_(),
    }
)


def text_chunks(path: str | Path = layout.PROMPTS) -> Iterator[list[str]]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        for batch in file.iter_batches(_TEXTS_AT_ONCE, columns=["text"]):
            yield batch["text"].to_pylist()


def refuse_a_stranger() -> None:
    index = Path(layout.TEXT_TABLE, layout.TEXT_INDEX)
    with suppress(pa.ArrowInvalid):
        if not index.exists() or b"recipe" in (pq.read_schema(index).metadata or {}):
            return
    raise RollscopeError(f"{index.absolute()} was not written by Rollscope, which would replace it. Move it.")


def write_index(recipe: Recipe, entries: Mapping[str, Entry], patterns: list[str]) -> None:
    index = Path(layout.TEXT_TABLE, layout.TEXT_INDEX)
    schema = _SCHEMA.with_metadata({"recipe": json.dumps(asdict(recipe)), "patterns": json.dumps(patterns)})
    with atomic.replacing(index) as partial, pq.ParquetWriter(partial, schema) as writer:
        for texts in text_chunks():
            rows = [_row(text, entries[hash_of(text)], recipe.length) for text in texts]
            writer.write_table(pa.Table.from_pylist(rows, schema))


def _row(text: str, entry: Entry, length: int) -> dict[str, object]:
    return {
        "text": text,
        "file": entry.file,
        "tensor": hash_of(text),
        "tokens": min(entry.tokens, length),
        "is_truncated": entry.tokens > length,
    }
