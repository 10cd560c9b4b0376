"""The convert_prompts job: one JSONL file to Parquet, a row for each string."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from rollscope._base import atomic
from rollscope._base.problems import ProblemLog
from rollscope._formats.reading import json_lines
from rollscope._formats.reading.contract import Piece, UnreadableError
from rollscope._prompts.field import strings_of
from rollscope._prompts.text import Cleaner, hash_of
from rollscope._workflow.discovery import SourceFile

_SCHEMA = pa.schema({"hash": pa.string(), "text": pa.string(), "starts_row": pa.bool_()})
_CHARACTERS_PER_TABLE = 4 << 20


class _Row:
    """Not a struct, so that msgspec hands the line's object to a hook: the field is a setting."""

    def __init__(self, fields: object, field: str) -> None:
        self.strings = strings_of(fields, field)


@dataclass(frozen=True)
class _String:
    hash: str  # of the text as the file has it
    text: str
    starts_row: bool


def convert(file: SourceFile, settings: Mapping[str, Any], strings_path: str, problems_path: str) -> None:
    problems = ProblemLog()
    clean = Cleaner(settings["prompt_remove_patterns"])
    strings = (
        _String(hash_of(raw), clean(raw), position == 0)
        for row in _rows(file, settings["prompt_field"], problems)
        for position, raw in enumerate(row.strings)
    )
    with atomic.replacing(strings_path) as partial, pq.ParquetWriter(partial, _SCHEMA) as writer:
        for chunk in _chunks(strings):
            writer.write_table(pa.Table.from_pylist(list(map(vars, chunk)), _SCHEMA))
    atomic.write_json(problems_path, problems.rows())


def _rows(file: SourceFile, field: str, problems: ProblemLog) -> Iterator[_Row]:
    decoder = msgspec.json.Decoder(_Row, dec_hook=lambda _, fields: _Row(fields, field))
    piece = Piece("prompts", file.path, file.name)
    try:
        yield from json_lines.objects(piece, problems, decoder, lambda fields: _Row(fields, field))
    except UnreadableError as error:
        problems.add("unreadable_file", file.name, str(error))
    except (OSError, EOFError, zlib.error) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        problems.add("unreadable_file", file.name, f"{cause}. It is read again when it changes.")


def _chunks(strings: Iterable[_String]) -> Iterator[list[_String]]:
    chunk, characters = [], 0
    for string in strings:
        chunk.append(string)
        characters += len(string.hash) + len(string.text)
        if characters >= _CHARACTERS_PER_TABLE:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
