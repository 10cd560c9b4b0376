"""steps*.jsonl: Rollscope's own format, one step a line. workflow/schemas/steps.schema.json publishes it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import msgspec
import pyarrow as pa

from rollscope._base.problems import ProblemLog
from rollscope._formats.reading import json_document, json_lines, values
from rollscope._formats.reading.contract import Context, Format, Piece, UnreadableError
from rollscope._formats.reading.restarts import Episodes
from rollscope._formats.reading.values import Index, Length, Name, Reward, Salvage, Text, Tick, TimingSource

_ROWS_PER_TABLE = 20_000


class _Details(msgspec.Struct, gc=False, kw_only=True):
    iteration: Index = None
    address: Text = None
    request_id: Text = None
    tool: Text = None
    prompt_group: Name = None
    trajectory_id: Text = None
    terminal_reason: Text = None
    reward: Reward = None
    error: Text = None
    timing_source: TimingSource = None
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


class _Step(_Details, gc=False):
    app_id: Annotated[str, msgspec.Meta(min_length=1)] | int
    step: Annotated[int, msgspec.Meta(ge=0, lt=values.INDEX_LIMIT)]


_DECODER = msgspec.json.Decoder(_Step)


def read(piece: Piece, context: Context) -> Iterator[pa.Table]:
    tables: Iterable[pa.Table] = _tables(piece, context.problems)
    if piece.stop is None:  # of any size, so it is read twice and never held
        episodes = Episodes(_readable_tables(piece))
    else:
        tables = list(tables)
        episodes = Episodes(tables)
    for table in tables:
        yield table.append_column("episode", episodes.of(table))


def _readable_tables(piece: Piece) -> Iterator[pa.Table]:
    with suppress(UnreadableError, OSError):  # the second pass reports them
        yield from _tables(piece, ProblemLog())


def _tables(piece: Piece, problems: ProblemLog) -> Iterator[pa.Table]:
    steps = json_lines.objects(piece, problems, _DECODER, partial(_salvaged, Salvage(problems, piece.name)))
    for batch in values.batches(steps, _ROWS_PER_TABLE):
        columns = values.attributes(batch, *_Step.__struct_fields__)
        columns["raw_id"] = [request_id or None for request_id in columns.pop("request_id")]
        for name in ("app_id", "prompt_group"):
            columns[name] = [None if value is None else str(value) for value in columns[name]]
        yield values.table(kind="step", **columns)


def _salvaged(salvage: Salvage, fields: dict[str, Any]) -> _Step:
    notes = ProblemLog()  # a line that is left out is listed once, not also for its values
    identity = Salvage(notes, salvage.file)
    app_id = identity.value("app_id", Name, fields.get("app_id"))
    step = identity.value("step", Index, fields.get("step"))
    if app_id in (None, ""):
        raise json_document.MalformedError("has no app_id that is text or an integer")
    if step is None:
        raise json_document.MalformedError("has no step that is a whole number from 0")
    salvage.problems.extend(notes.rows())
    return _Step(app_id=app_id, step=step, **msgspec.structs.asdict(salvage.record(_Details, fields)))


FORMAT = Format(
    name="steps",
    glob_setting="steps_glob",
    noun="steps file",
    read=read,
    recognises=lambda head: b'"app_id"' in head,
    side="agent",
    precedence=30,
    id_style="own",
    iteration_from="record",
    growth="appended",
)
