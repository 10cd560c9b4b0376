"""request_statistics_enhanced.csv, written a part per iteration: formatting it whole is slow."""

import pyarrow as pa
import pyarrow.csv

from rollscope._base import atomic, layout
from rollscope._emit.cells import as_cells

# The legacy analyser's 24 columns in its order, then ours.
COLUMNS = (
    *("request_id", "app_id", "address", "start_time", "end_time", "duration_seconds", "duration_ms"),
    *("add_tick", "schedule_tick", "prefill_done_tick", "finish_tick", "prompt_len", "output_len"),
    *("total_tokens", "tpot_seconds", "tpot_ms", "tpot_category", "queue_ms", "prefill_ms", "decode_ms"),
    *("e2e_ms", "tokens_per_second", "original_request_key", "file_source"),
    *("iteration", "attempt", "step", "status", "ttft_ms", "llm_ms", "env_ms"),
)
_FROM_THE_INPUT = ("request_id", "app_id", "address", "original_request_key", "file_source")
LEGACY_NAMES = {
    "queue_ms": "add_to_schedule_ms",
    "prefill_ms": "schedule_to_prefill_ms",
    "decode_ms": "prefill_to_finish_ms",
    "e2e_ms": "total_execution_ms",
}
HEADER = ",".join(LEGACY_NAMES.get(name, name) for name in COLUMNS) + "\n"


def write_part(key: str, requests: pa.Table) -> None:
    table = pa.table(
        {name: as_cells(requests[name]) if name in _FROM_THE_INPUT else requests[name] for name in COLUMNS}
    )
    with atomic.replacing(layout.CSV_PART.format(key=key)) as partial:
        try:
            pyarrow.csv.write_csv(
                table,
                partial,
                pyarrow.csv.WriteOptions(include_header=False, batch_size=8192, quoting_style="none"),
            )
        except pa.ArrowInvalid:  # a text needs quotes, and Arrow gives them to all or to none
            pyarrow.csv.write_csv(table, partial, pyarrow.csv.WriteOptions(include_header=False))
