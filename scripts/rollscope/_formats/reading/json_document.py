"""Decode one JSON object: by its declared types where it fits them, else value by value."""

import codecs
import json
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

from rollscope._formats.reading.contract import UnreadableError

MAX_FILE_BYTES = 256 * 2**20
_READ_BYTES = 4 * 2**20
_LONGEST_INTEGER = 1000  # Python refuses to parse much longer ones

T = TypeVar("T")


class MalformedError(Exception):
    """The text is not the JSON object that was expected. The message completes "The file ..."."""

    def __init__(self, cause: str, position: str = "") -> None:
        super().__init__(cause)
        self.position = position  # of a syntax error


def decode(
    data: bytes,
    decoder: msgspec.json.Decoder[T],
    salvage: Callable[[dict[str, Any]], T],
    encoding: str = "utf-8-sig",
) -> T:
    """`salvage` gets the plain object when `decoder` refuses it. Either may raise MalformedError."""
    try:
        return decoder.decode(data.removeprefix(codecs.BOM_UTF8))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return salvage(_plain_object(data, encoding))


def read(path: str, decoder: msgspec.json.Decoder[T], salvage: Callable[[dict[str, Any]], T]) -> T:
    """`decode` for a whole file."""
    data = _contents(path)
    if not data or data.isspace():
        raise UnreadableError("The file is empty. If it is still being written, it is read once it is whole.")
    try:
        return decode(data, decoder, salvage, json.detect_encoding(data))
    except MalformedError as error:
        raise UnreadableError(
            f"The file {error}{error.position}. If it is still being written, it is read once it is whole; "
            "if not, copy it again or remove it."
        ) from error


def _contents(path: str) -> bytes:
    blocks: list[bytes] = []
    with pa.input_stream(path) as stream:
        while block := stream.read(_READ_BYTES):
            blocks.append(block)
            if sum(map(len, blocks)) > MAX_FILE_BYTES:
                raise UnreadableError(
                    f"The file holds more than {MAX_FILE_BYTES // 2**20} MiB of JSON, which is the limit. "
                    "Split it or remove it."
                )
    return b"".join(blocks)


def _plain_object(data: bytes, encoding: str) -> dict[str, Any]:
    """Unlike msgspec, `json` takes NaN and damaged text, so these cost only the value that they are in."""
    try:
        text = data.decode(encoding, "surrogateescape")
        parsed = json.loads(text, parse_int=_integer, strict=False)
    except RecursionError as error:
        raise MalformedError("is nested more deeply than the limit of about 1,000 levels") from error
    except json.JSONDecodeError as error:
        position = f" ({error.msg}: line {error.lineno}, column {error.colno})"
        raise MalformedError("is cut short or is not valid JSON", position) from error
    except UnicodeError as error:
        raise MalformedError("is cut short or is not text") from error
    if not isinstance(parsed, dict):
        raise MalformedError("is not a JSON object")
    return parsed


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= _LONGEST_INTEGER else float(digits)
