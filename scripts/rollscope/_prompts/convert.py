"""Convert one JSONL file to Parquet, a row for each string."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope._base import atomic
from rollscope._base.problems import ProblemLog
from rollscope._formats.reading import json_document, json_lines
from rollscope._formats.reading.contract import Piece
from rollscope._formats.reading.faults import listing_faults
from rollscope._formats.reading.salvage import Salvage
from rollscope._prompts.field import strings_of
from rollscope._prompts.text import Cleaner, hash_of
from rollscope._workflow.discovery import SourceFile

# The hash is of the text as the file has it.
_SCHEMA = pa.schema({"hash": pa.string(), "text": pa.string(), "starts_row": pa.bool_()})
_CHARACTERS_PER_TABLE = 4 << 20


def convert(file: SourceFile, settings: Mapping[str, Any], strings_path: str, problems_path: str) -> None:
    problems = ProblemLog()
    clean = Cleaner(settings["prompt_remove_patterns"])
    strings = (
        {"hash": hash_of(raw), "text": clean(raw), "starts_row": position == 0}
        for row in _rows(file, settings["prompt_field"], problems)
        for position, raw in enumerate(row)
    )
    with atomic.replacing(strings_path) as partial, pq.ParquetWriter(partial, _SCHEMA) as writer:
        for chunk in _chunks(strings):
            writer.write_table(pa.Table.from_pylist(chunk, _SCHEMA))
    atomic.write_json(problems_path, problems.rows())


def _rows(file: SourceFile, field: str, problems: ProblemLog) -> Iterator[list[str]]:
    piece, salvage = Piece("prompts", file.path, file.name), Salvage(problems, file.name)
    rows = json_lines.parsed(
        piece, problems, lambda line: strings_of(json_document.decode(line, object, salvage), field)
    )
    return listing_faults(rows, file.name, problems)


def _chunks(strings: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    chunk, characters = [], 0
    for string in strings:
        chunk.append(string)
        characters += len(string["hash"]) + len(string["text"])
        if characters >= _CHARACTERS_PER_TABLE:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
