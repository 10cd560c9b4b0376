"""Merge the records of each request, field by field.

This is a GROUP BY with an arg_min or a max for every field. Here it takes a sixth of the time that it does in
SQL, since it only picks row numbers, and copies each value once.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollscope._base.chunks import group_numbers

_IDENTITY = ("key_no", "app_id", "step", "opaque_id", "nth")
_AGENT_TICKS = ("vllm_start_tick", "vllm_end_tick", "env_start_tick", "env_end_tick")
_ENGINE_TICKS = ("add_tick", "schedule_tick", "prefill_done_tick", "finish_tick")

# The record with the least of this rank of join/candidates.sql gives the field.
_RANKS = {
    **dict.fromkeys((*_AGENT_TICKS, "prompt_len", "output_len", "agent_file"), "by_format"),
    **dict.fromkeys(
        ("agent_address", "prefill_address", "decode_address", "router_end_tick"), "by_last_send"
    ),
    "route_tick": "by_first_send",
    "router_status": "router_status",
    "row_hash": "row_hash",
}

# One source alone gives each of the other fields. Should its records differ, the greatest value wins.
STORED_FIELDS = (
    *_AGENT_TICKS,
    *_ENGINE_TICKS,
    *(
        "prompt_len",
        "output_len",
        "agent_prompt_len",
        "llm_s",
        "env_s",
        "engine_name",
        "app_order",
        "row_hash",
    ),
    *("terminal_reason", "tool", "error", "prompt_group", "timing_source", "base_address", "router_status"),
    *("duration_seconds", "duration_ms", "start_timestamp", "has_end_event", "total_events"),
)
# What the SQL for the rarer cases adds to a record.
ADDED_FIELDS = {
    "prefill_engine_name": pa.string(),
    **dict.fromkeys(("decode_add_tick", "decode_resume_tick"), pa.float64()),
    **dict.fromkeys(("is_disaggregated", "is_paired_by_time", "is_surplus", "was_retried"), pa.bool_()),
    **dict.fromkeys(("has_samples", "is_in_several_files"), pa.bool_()),
}


def merge(records: pa.Table, candidates: pa.Table) -> pa.Table:
    """One row per request, in the order of its identity."""
    is_request, is_engines = (candidates[name].to_numpy() for name in ("is_request", "is_engines"))
    request_nos = np.zeros(len(records), np.int64)
    request_nos[is_request] = group_numbers([records[name].filter(is_request) for name in _IDENTITY])
    count = request_nos[is_request].max(initial=-1) + 1
    # Engine ticks that the agent's side gives yield, as a whole, to the engine's own record.
    may_give_ticks = is_request & (is_engines | ~np.isin(request_nos, request_nos[is_engines], kind="table"))

    def pick(name: str, values: pa.ChunkedArray) -> pa.Array:
        if values.null_count == len(values):
            return pa.nulls(count, values.type)
        rows = np.flatnonzero(
            values.is_valid().to_numpy() & (may_give_ticks if name in _ENGINE_TICKS else is_request)
        )
        winners = np.full(count, -1)
        winners[request_nos[rows]] = rows
        for rank, sign in [(columns[_RANKS[name]], 1), (values, 1)] if name in _RANKS else [(values, -1)]:
            if name in _IDENTITY or len(rows) == np.count_nonzero(winners >= 0):
                break
            requests, places = request_nos[rows], _sortable(rank.take(rows))
            best = np.zeros(count, places.dtype)
            best[requests] = places
            (np.minimum if sign > 0 else np.maximum).at(best, requests, places)
            rows = rows[places == best[requests]]
            winners[request_nos[rows]] = rows
        return values.take(pa.array(winners, mask=winners < 0))

    columns = {name: records[name] for name in (*_IDENTITY, *STORED_FIELDS, *ADDED_FIELDS)}
    columns |= {name: candidates[name] for name in candidates.column_names}
    working = {"is_request", "is_engines", "by_format", "by_first_send", "by_last_send", "opaque_id"}
    return pa.table({name: pick(name, values) for name, values in columns.items() if name not in working})


def _sortable(values: pa.ChunkedArray) -> NDArray[Any]:
    numbers: NDArray[Any] = group_numbers([values]) if values.type == pa.string() else values.to_numpy()
    return numbers
