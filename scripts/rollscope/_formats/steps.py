"""steps*.jsonl: Rollscope's own format, one step a line. workflow/schemas/steps.schema.json publishes it."""

from collections.abc import Iterable, Iterator

import msgspec
import pyarrow as pa

from rollscope._base.problems import ProblemLog
from rollscope._formats.reading import json_document, json_lines, values
from rollscope._formats.reading.contract import Context, Format, Piece
from rollscope._formats.reading.faults import listing_faults
from rollscope._formats.reading.records import columns_of, table_of
from rollscope._formats.reading.restarts import Passages
from rollscope._formats.reading.values import Id, Index, Length, Name, Ordinal, Reward, Text, Tick


class _Step(msgspec.Struct, gc=False):
    app_id: Id | int
    step: Ordinal
    iteration: Index = None
    address: Text = None
    request_id: Text = None
    tool: Text = None
    prompt_group: Name = None
    trajectory_id: Text = None
    terminal_reason: Text = None
    reward: Reward = None
    error: Text = None
    timing_source: values.TimingSource = None
    vllm_start_tick: Tick = None
    route_tick: Tick = None
    add_tick: Tick = None
    schedule_tick: Tick = None
    prefill_done_tick: Tick = None
    finish_tick: Tick = None
    vllm_end_tick: Tick = None
    env_start_tick: Tick = None
    env_end_tick: Tick = None
    prompt_len: Length = None
    output_len: Length = None


def read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    tables: Iterable[pa.Table] = _tables(piece, context.problems)
    if piece.stop is None:  # of any size, so it is read twice and never held. The second pass lists problems
        passages = Passages(listing_faults(_tables(piece, ProblemLog()), piece.name, ProblemLog()))
    else:
        tables = list(tables)
        passages = Passages(tables)
    for table in tables:
        yield table.append_column("passage", passages.of(table))


def _tables(piece: Piece, problems: ProblemLog) -> Iterator[pa.Table]:
    for steps in json_lines.batches(json_lines.read(piece, problems, _Step)):
        columns = columns_of(steps, *_Step.__struct_fields__)
        columns["raw_id"] = [request_id or None for request_id in columns.pop("request_id")]
        columns["address"] = [address or None for address in columns["address"]]
        for name in ("app_id", "prompt_group"):
            columns[name] = [None if value is None else str(value) for value in columns[name]]
        yield table_of(kind="step", **columns)


FORMAT = Format(
    name="steps",
    glob_setting="steps_glob",
    noun="steps file",
    read=read,
    recognises=lambda head: json_document.has_key(head, "app_id"),
    side="agent",
    precedence=30,
    id_style="own",
    iteration_from="record",
    growth="appended",
)
