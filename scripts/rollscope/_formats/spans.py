"""*traces.json: stock vLLM's OpenTelemetry spans, as the collector's file exporter writes them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import pyarrow as pa

from rollscope._base.words import phrase
from rollscope._formats.reading import json_document, json_lines
from rollscope._formats.reading.contract import Context, Format, Piece
from rollscope._formats.reading.records import table_of
from rollscope._formats.reading.salvage import MalformedError, Salvage
from rollscope._formats.reading.values import Length, Name, Seconds, Text, Tick

_Row = dict[str, object]

_UNNAMED_SERVICE = "unknown_service"  # OpenTelemetry's own default
_SIGNS_OF_A_REQUEST = {"gen_ai.request.id", "gen_ai.latency.e2e"}
_INT64 = re.compile(r"-?\d{1,19}")  # OTLP writes these as text
_INDENTED_DOCUMENT = re.compile(rb'\s*\{[ \t\r]*\n\s*"')


class _Span(msgspec.Struct, rename="camel"):
    """Most spans are not ours, so their values are checked only once they are known to be."""

    name: Any = None
    span_id: Any = None
    start_time_unix_nano: Any = None
    attributes: Any = None


class _Scope(msgspec.Struct):
    spans: list[_Span] = []


class _Resource(msgspec.Struct, rename="camel"):
    resource: Any = None
    scope_spans: list[_Scope] = []


class _Export(msgspec.Struct, rename="camel"):
    resource_spans: list[_Resource] | None = None
    resource_metrics: Any = None
    resource_logs: Any = None

    def __post_init__(self) -> None:
        if self.resource_spans is self.resource_metrics is self.resource_logs is None:
            raise MalformedError(phrase("reading.fault.not_otlp"))


class _Measures(msgspec.Struct, gc=False):
    """Named as the attributes are, after their second dot."""

    time_in_queue: Seconds = None
    time_in_model_prefill: Seconds = None
    time_to_first_token: Seconds = None
    e2e: Seconds = None
    prompt_tokens: Length = None
    completion_tokens: Length = None
    cached_tokens: Length = msgspec.field(default=None, name="cache_read.input_tokens")


_MEASURE_OF_ATTRIBUTE = {
    f"gen_ai.{'usage' if name.endswith('tokens') else 'latency'}.{name}": name
    for name in _Measures.__struct_encode_fields__
}


def read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    salvage = Salvage(context.problems, piece.name)
    requests = (request for export in _exports(piece, context) for request in _requests(export, salvage))
    for batch in json_lines.batches(requests):
        yield table_of(kind="engine", **{name: [row[name] for row in batch] for name in batch[0]})


def _exports(piece: Piece, context: Context) -> Iterable[_Export]:
    if not _INDENTED_DOCUMENT.match(json_lines.head(piece)):
        return json_lines.read(piece, context.problems, _Export)
    # One document can't be read in pieces: the last piece stands for all of it.
    return [json_document.read(piece, context.problems, _Export)] if json_lines.reaches_end(piece) else []


def _requests(export: _Export, salvage: Salvage) -> Iterator[_Row]:
    for resource in export.resource_spans or []:
        pairs = resource.resource.get("attributes") if isinstance(resource.resource, dict) else None
        engine = _engine(_by_key(pairs), salvage)
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            if span.name == "llm_request":
                if request := _request(span, salvage):
                    yield request | engine
            elif _by_key(span.attributes).keys() >= _SIGNS_OF_A_REQUEST:
                # Not read, as it may be another layer's account of a request that has its own span.
                salvage.skip("spans", phrase("reading.fault.misnamed_span"), span.name)


def _engine(attributes: dict[str, Any], salvage: Salvage) -> _Row:
    service, instance, host, process = (
        salvage.value(key, Name, _unwrapped(attributes.get(key)))
        for key in ("service.name", "service.instance.id", "host.name", "vllm.process_id")
    )
    parts = [str(part) for part in (host if instance is None else instance, process) if part is not None]
    return {"engine_name": str(service or _UNNAMED_SERVICE), "engine_instance": ":".join(parts) or None}


def _by_key(pairs: object) -> dict[str, Any]:
    return {
        pair["key"]: pair.get("value")
        for pair in (pairs if isinstance(pairs, list) else [])
        if isinstance(pair, dict) and isinstance(pair.get("key"), str)
    }


def _unwrapped(value: object) -> object:
    """An attribute's value is wrapped in an object, whose one key names its type."""
    if not isinstance(value, dict):
        return value
    return _integer(value["intValue"]) if "intValue" in value else next(iter(value.values()), None)


def _integer(value: object) -> object:
    return int(value) if isinstance(value, str) and _INT64.fullmatch(value) else value


def _request(span: _Span, salvage: Salvage) -> _Row | None:
    attributes = _by_key(span.attributes)
    request_id = salvage.value("gen_ai.request.id", Text, _unwrapped(attributes.get("gen_ai.request.id")))
    if not request_id:
        salvage.skip("spans", phrase("reading.fault.no_span_id"), span.span_id)
        return None
    fields = {name: _unwrapped(attributes.get(key)) for key, name in _MEASURE_OF_ATTRIBUTE.items()}
    if fields["completion_tokens"] == 0:
        # Aborted before its first token: vLLM worked its latencies out from ticks that were never set.
        fields = {"prompt_tokens": fields["prompt_tokens"]}
    try:
        measures = msgspec.convert(fields, _Measures)
    except (msgspec.ValidationError, UnicodeError):
        measures = salvage.whole(_Measures, fields)
    add, samples = _start(span, salvage), _unwrapped(attributes.get("gen_ai.request.n"))
    return {
        "raw_id": request_id,
        "record_id": span.span_id if isinstance(span.span_id, str) and span.span_id.isascii() else None,
        "is_sample": (isinstance(samples, int) and samples > 1) or None,
        "add_tick": add,
        "schedule_tick": _schedule(add, measures),
        "prefill_done_tick": _after(add, measures.time_to_first_token),
        "finish_tick": _after(add, measures.e2e),
        "prompt_len": measures.prompt_tokens,
        "output_len": measures.completion_tokens,
        "cached_len": measures.cached_tokens,
    }


def _start(span: _Span, salvage: Salvage) -> float | None:
    start = _integer(span.start_time_unix_nano)
    if isinstance(start, int | float) and not isinstance(start, bool) and abs(start) < 2**64:
        start /= 10**9
    tick: float | None = salvage.value("startTimeUnixNano", Tick, start)
    return tick or None


def _schedule(add: float | None, measures: _Measures) -> float | None:
    """Counted back from the first token, so that time in the front end is queueing and not prefill."""
    first_token, prefill = measures.time_to_first_token, measures.time_in_model_prefill
    if first_token is not None and prefill is not None and prefill <= first_token:
        return _after(add, first_token - prefill)
    queue = measures.time_in_queue
    # A tick after the first token would be taken for a preemption.
    return None if queue is None or (first_token is not None and queue > first_token) else _after(add, queue)


def _after(tick: float | None, seconds: float | None) -> float | None:
    return None if tick is None or seconds is None else tick + seconds


FORMAT = Format(
    name="spans",
    glob_setting="spans_glob",
    noun="span file",
    read=read,
    recognises=lambda head: json_document.has_key(head, *_Export.__struct_encode_fields__),
    side="engine",
    precedence=10,
    growth="appended",
    has_record_per_sequence=True,
    shows_preemption=False,
)
