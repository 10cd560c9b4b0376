"""The probe's steps.jsonl."""

import json
from collections.abc import Mapping
from pathlib import Path

from rollscope._base.errors import RollscopeError
from rollscope.probe._completion import Response


def refuse_used_directory(run_dir: Path) -> None:
    if earlier := next(run_dir.glob("steps*.jsonl"), None):
        raise RollscopeError(f"{earlier} exists: give each probe a run directory of its own")


class StepsFile:
    """Each line is written whole as its step ends, so that an interrupted probe keeps what it measured."""

    def __init__(self, run_dir: Path) -> None:
        run_dir.mkdir(parents=True, exist_ok=True)
        self._file = (run_dir / "steps.jsonl").open("x", encoding="utf-8", buffering=1)

    def add(self, response: Response, fields: Mapping[str, object]) -> None:
        step = {**fields, **_call_fields(response)}
        print(json.dumps({name: value for name, value in step.items() if value is not None}), file=self._file)

    def close(self) -> None:
        self._file.close()


def _call_fields(response: Response) -> dict[str, object]:
    sent, first_token = response.sent_tick, response.first_token_tick
    scheduled = None
    if sent and first_token and response.queue_s is not None and 0 <= response.queue_s <= first_token - sent:
        scheduled = min(sent + response.queue_s, first_token)
    return {
        "request_id": response.request_id,
        "address": response.address,
        "prompt_len": response.prompt_len,
        "output_len": response.output_len,
        "error": response.error,
        "timing_source": "client",
        "vllm_start_tick": response.start_tick,
        "add_tick": sent,
        "schedule_tick": scheduled,
        "prefill_done_tick": first_token,
        "finish_tick": None if response.error else response.last_token_tick,
        "vllm_end_tick": response.end_tick,
    }
