"""vllm_schedule_*.json: one engine process's record of its requests."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from typing import Annotated, Any

import msgspec
import pyarrow as pa

from rollscope._formats.reading import json_document, values
from rollscope._formats.reading.contract import Context, Format, Piece
from rollscope._formats.reading.values import Length, Salvage, Text, Tick

_PID_IN_NAME = re.compile(r"vllm_schedule_\d+_(\d+)")


class _Request(msgspec.Struct, gc=False):
    add_tick: Tick = None
    schedule_tick: Tick = None
    prefill_done_tick: Tick = None
    finish_tick: Tick = None
    prompt_len: Length = None
    output_len: Length = None


class _Dump(msgspec.Struct):
    request: dict[Annotated[str, msgspec.Meta(min_length=1)], _Request]


_DECODER = msgspec.json.Decoder(_Dump)


def read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    salvage = Salvage(context.problems, piece.name)
    requests = json_document.read(piece.path, _DECODER, partial(_salvaged, salvage)).request
    pid = _PID_IN_NAME.search(PurePath(piece.name).name)
    yield values.table(
        kind="engine",
        raw_id=list(requests),
        engine_name=f"pid:{pid[1] if pid else 'unknown'}",
        **values.attributes(list(requests.values()), *_Request.__struct_fields__),
    )


def _salvaged(salvage: Salvage, document: dict[str, Any]) -> _Dump:
    if not isinstance(document.get("request"), dict):
        raise json_document.MalformedError("has no `request` object, as an engine's dump has")
    requests = {}
    for request_id, fields in document["request"].items():
        if not isinstance(fields, dict):
            salvage.skip("A request is not an object", {request_id: fields})
        elif not salvage.value("The request id", Text, request_id):
            salvage.skip("A request has no usable id", request_id)
        else:
            requests[request_id] = salvage.record(_Request, fields)
    return _Dump(requests)


FORMAT = Format(
    name="dump",
    glob_setting="vllm_schedule_glob",
    noun="engine dump",
    read=read,
    recognises=lambda head: b'"request"' in head,
    side="engine",
    precedence=0,
    files_numbered_per_iteration=2,
)
