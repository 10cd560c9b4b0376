"""`traces.jsonl`: stock vLLM's spans, as the OpenTelemetry collector's file exporter writes them."""

import hashlib
from operator import attrgetter

from rollscope._simulate.spellings import spell
from rollscope._simulate.truth import Iteration, Request
from rollscope._simulate.writers import SourceWriter

_FRONT_END_S = 0.0001  # between arrival and the queue
_SERVER_SPAN = 2


class SpanWriter(SourceWriter):
    def add(self, iteration: Iteration) -> None:
        finished = [request for request in iteration.requests if request.finish_tick]
        finished.sort(key=attrgetter("finish_tick"))
        self.append_json_lines(self.run_dir / "traces.jsonl", map(self._line, finished))

    def _line(self, request: Request) -> object:
        engine_id = spell(self.layout.spelling.usual, request.request_id, request.add_tick)
        span = _span(request, engine_id, self.scenario.clock_offset_s(request.engine))
        resource = _attributes({"telemetry.sdk.language": "python", "service.name": request.address})
        scope = {"scope": {"name": "vllm.llm_engine"}, "spans": [span]}
        return {"resourceSpans": [{"resource": {"attributes": resource}, "scopeSpans": [scope]}]}


def _span(request: Request, engine_id: str, clock_offset_s: float) -> object:
    finish = max(request.finish_tick, request.prefill_done_tick)
    latencies_s = {
        "time_to_first_token": request.prefill_done_tick - request.add_tick,
        "e2e": finish - request.add_tick,
        "time_in_queue": request.schedule_tick - request.add_tick - _FRONT_END_S,
        "time_in_model_prefill": request.prefill_done_tick - request.schedule_tick,
        "time_in_model_decode": finish - request.prefill_done_tick,
        "time_in_model_inference": finish - request.schedule_tick,
    }
    attributes: dict[str, str | float] = {
        **{f"gen_ai.latency.{name}": round(seconds, 6) for name, seconds in latencies_s.items()},
        "gen_ai.usage.prompt_tokens": request.prompt_len,
        "gen_ai.usage.completion_tokens": request.output_len,
        "gen_ai.request.id": engine_id,
    }
    digest = hashlib.sha256(f"{engine_id}{request.add_tick}".encode()).hexdigest()
    return {
        "traceId": digest[:32],
        "spanId": digest[32:48],
        "name": "llm_request",
        "kind": _SERVER_SPAN,
        "startTimeUnixNano": _nanoseconds(request.add_tick + clock_offset_s),
        "endTimeUnixNano": _nanoseconds(finish + clock_offset_s),
        "attributes": _attributes(attributes),
        "status": {},
    }


def _nanoseconds(tick: float) -> str:
    return str(round(tick * 1e6) * 1000)


def _attributes(values: dict[str, str | float]) -> list[object]:
    return [{"key": key, "value": _typed(value)} for key, value in values.items()]


def _typed(value: str | float) -> dict[str, str | float]:
    if isinstance(value, str):
        return {"stringValue": value}
    return {"intValue": str(value)} if isinstance(value, int) else {"doubleValue": value}
