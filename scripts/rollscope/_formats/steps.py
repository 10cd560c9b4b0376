"""steps*.jsonl: Rollscope's own format, one step a line. workflow/schemas/steps.schema.json publishes it."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache

import msgspec
import pyarrow as pa

from rollscope._base.problems import ProblemLog
from rollscope._base.words import phrase
from rollscope._formats.reading import json_document, json_lines, values
from rollscope._formats.reading.contract import Context, Format, Piece
from rollscope._formats.reading.faults import listing_faults
from rollscope._formats.reading.records import TICKS, columns_of, table_of
from rollscope._formats.reading.restarts import Passages
from rollscope._formats.reading.salvage import Salvage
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
    cached_len: Length = None


class _ExactStep(_Step, forbid_unknown_fields=True):
    pass


_decode_exact = msgspec.json.Decoder(_ExactStep).decode
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_ARRAY = re.compile(rb"\s*\[\s*\{")
_KEYS_SHOWN = 12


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
    for steps in json_lines.batches(_steps(piece, problems)):
        columns = columns_of(steps, *_Step.__struct_fields__)
        columns["raw_id"] = [request_id or None for request_id in columns.pop("request_id")]
        columns["address"] = [address or None for address in columns["address"]]
        for name in ("app_id", "prompt_group"):
            columns[name] = [None if value is None else str(value) for value in columns[name]]
        yield table_of(kind="step", **columns)


def _steps(piece: Piece, problems: ProblemLog) -> Iterable[_Step]:
    if _ARRAY.match(json_lines.head(piece)):  # which can't be read in pieces: the last stands for all of it
        return json_document.read(piece, problems, list[_Step]) if json_lines.reaches_end(piece) else []
    salvage = Salvage(problems, piece.name)

    def parse(line: bytes) -> _Step:
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return _decode_exact(line)
        step = json_document.decode(line, _Step, salvage)
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            is_timed = any(getattr(step, tick) for tick in TICKS)
            if keys := _doubtful_keys(tuple(_decode_keys(line.removeprefix(codecs.BOM_UTF8))), is_timed):
                problems.add("ignored_keys", piece.name, phrase("reading.value.ignored_keys"), keys)
        return step

    return json_lines.parsed(piece, problems, parse)


@lru_cache(1000)
def _doubtful_keys(keys: tuple[str, ...], is_timed: bool) -> str:
    """A writer may add keys of its own. They are in doubt if like absent ones, or if no time is left."""
    absent = [name for name in _Step.__struct_fields__ if name not in keys]
    unknown = [key for key in keys if key not in _Step.__struct_fields__]
    doubtful = [key for key in unknown if not is_timed or get_close_matches(key.lower(), absent)]
    return ", ".join(key[:40] for key in sorted(doubtful)[:_KEYS_SHOWN])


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
