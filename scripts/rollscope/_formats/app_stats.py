"""app_stats_iter_*.json: the agent's record of one iteration's trajectories."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from typing import Any

import msgspec
import pyarrow as pa

from rollscope._formats.reading import json_document, values
from rollscope._formats.reading.contract import Context, Format, Piece
from rollscope._formats.reading.values import Index, Length, Salvage, Text, Tick

_ITERATION_IN_NAME = re.compile(r"iter_(\d{1,9})(?!\d)")
_REASONS_NOT_TO_SEND = frozenset({"PROMPT_TRUNCATION", "EXCEED_MODEL_LENGTH"})
_TICKS = ("route_tick", "vllm_start_tick", "vllm_end_tick", "env_start_tick", "env_end_tick")


class _Request(msgspec.Struct, gc=False):
    request_id: Text = None
    address: Text = None
    step_idx: Index = None
    prompt_len: Length = None
    terminal_reason: Text = None
    route_tick: Tick = None
    vllm_start_tick: Tick = None
    vllm_end_tick: Tick = None
    env_start_tick: Tick = None
    env_end_tick: Tick = None

    def was_never_sent(self) -> bool:
        return self.terminal_reason in _REASONS_NOT_TO_SEND and not (
            self.address or self.vllm_start_tick or self.vllm_end_tick
        )


class _Application(msgspec.Struct):
    requests: list[_Request]
    trajectory_id: Text = None


class _Iteration(msgspec.Struct):
    applications: dict[str, _Application]
    iteration: Index = None


_DECODER = msgspec.json.Decoder(_Iteration)


def read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    salvage = Salvage(context.problems, piece.name)
    document = json_document.read(piece.path, _DECODER, partial(_salvaged, salvage))
    requests: list[_Request] = []
    app_ids: list[str | None] = []
    app_orders: list[int] = []
    trajectory_ids: list[str | None] = []
    for order, (key, application) in enumerate(document.applications.items()):
        app_id = salvage.value("The application id", Text, key) or None
        usable = _identifiable(salvage, app_id, application.requests)
        requests += usable
        app_ids += [app_id] * len(usable)
        app_orders += [order] * len(usable)
        trajectory_ids += [application.trajectory_id] * len(usable)
    yield values.table(
        kind=["never_sent" if request.was_never_sent() else "step" for request in requests],
        raw_id=[request.request_id or None for request in requests],
        app_id=app_ids,
        step=[request.step_idx for request in requests],
        iteration=_iteration_in_name(piece) if document.iteration is None else document.iteration,
        app_order=app_orders,
        trajectory_id=trajectory_ids,
        agent_prompt_len=[request.prompt_len for request in requests],
        **values.attributes(requests, "address", "terminal_reason", *_TICKS),
    )


def _iteration_in_name(piece: Piece) -> int | None:
    match = _ITERATION_IN_NAME.search(PurePath(piece.name).name)
    return int(match[1]) if match else None


def _identifiable(salvage: Salvage, app_id: str | None, requests: list[_Request]) -> list[_Request]:
    usable = [
        request for request in requests if request.request_id or (app_id and request.step_idx is not None)
    ]
    if missing := len(requests) - len(usable):
        salvage.skip("A request has neither a request_id nor an application and a step_idx", app_id, missing)
    return usable


def _salvaged(salvage: Salvage, document: dict[str, Any]) -> _Iteration:
    if not isinstance(document.get("applications"), dict):
        raise json_document.MalformedError("has no `applications` object, as an app_stats file has")
    return _Iteration(
        {key: _application(salvage, key, fields) for key, fields in document["applications"].items()},
        salvage.value("iteration", Index, document.get("iteration")),
    )


def _application(salvage: Salvage, app_id: str, fields: object) -> _Application:
    if not isinstance(fields, dict):
        salvage.skip("An application is not an object", {app_id: fields})
        return _Application([])
    entries = fields.get("requests") or []
    if not isinstance(entries, list):
        count = len(entries) if isinstance(entries, dict) else 1
        salvage.skip("An application's `requests` is not a list", {app_id: entries}, count)
        return _Application([])
    requests = []
    for request in entries:
        if isinstance(request, dict):
            requests.append(salvage.record(_Request, request))
        else:
            salvage.skip("A request is not an object", {app_id: request})
    return _Application(requests, salvage.value("trajectory_id", Text, fields.get("trajectory_id")))


FORMAT = Format(
    name="app_stats",
    glob_setting="app_stats_glob",
    noun="app_stats file",
    read=read,
    recognises=lambda head: b'"applications"' in head,
    side="agent",
    precedence=20,
    iteration_from="file",
    files_numbered_per_iteration=1,
)
