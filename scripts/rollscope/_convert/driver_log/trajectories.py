"""The messages about trajectories: which kinds there are, and which field fills which column."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope._convert.driver_log.fields import Fields
from rollscope._convert.driver_log.layout import Layout
from rollscope._convert.driver_log.messages import Messages
from rollscope._convert.driver_log.rows import Faults, Rows
from rollscope._convert.driver_log.text import Mask, Positions
from rollscope._convert.driver_log.values import COUNT, SCORE, SECONDS

_LEAD = b"trajectory "
_STATUS, _CANCELED, _REWARD = b"performance status", b"canceled,", b"reward,"
_ROLES = {"p": b"prefill ", "d": b"decode "}

# A status message that ends before the key that would tell its kind.
_CUT_EARLY = r"^[^,]*(,\s*([a-zA-Z ]{0,18}|appID:[^,]*(,\s*(\w*|step_idx:[^,]*(,\s*\w*)?))?))?\s*$"

_TOTALS_LISTS = {
    "llm_s": (b"llm_step_times", SECONDS, True),
    "env_s": (b"env_step_times", SECONDS, True),
    "prompt_len": (b"llm_step_input_lengths", COUNT, False),
    "output_len": (b"llm_step_output_lengths", COUNT, False),
}


def parse(faults: Faults) -> Iterator[Rows]:
    text = faults.layout.text
    at = text.find(_LEAD, rarest=b"j")
    at = at[~faults.layout.is_quoted(at)]
    topics = [text.has(topic, at + len(_LEAD)) for topic in (_STATUS, _CANCELED, _REWARD)]
    ours = np.logical_or.reduce(topics)
    if not ours.any():
        return
    messages = Messages(faults.layout, at[ours])
    status, canceled, reward = (topic[ours] for topic in topics)
    status &= ~messages.has(b"metrics") & ~_is_cumulative(messages)
    # These two begin with words that anyone might write.
    is_record = messages.has(b"appID") | text.has(b"|", messages.at - 1)

    def claim(wanted: Mask) -> Fields:
        rows = np.flatnonzero(status & wanted)
        status[rows] = False
        return Fields(messages, rows, faults)

    yield _route(claim(_is_router(messages, b"start time")), "route", b"start time", "route_tick")
    yield _route(claim(_is_router(messages, b"end time")), "route_end", b"end time", "end_time")
    yield _totals(claim(messages.has(b"total_llm_time") | messages.has(b"llm_step_times")))
    is_step = messages.has(b"step_idx") | messages.has(b"start_time")
    yield _call(claim(is_step & messages.has(b"llm_time")), "llm", "vllm")
    yield _call(claim(is_step & messages.has(b"env_time")), "env", "env")
    yield _lengths(claim(messages.has(b"prompt_length") & ~_follows_status(messages, b"prompt ")))
    yield _canceled(Fields(messages, np.flatnonzero(canceled & is_record), faults))
    yield _reward(Fields(messages, np.flatnonzero(reward & is_record), faults))

    others = np.flatnonzero(status)
    cut_early = pc.match_substring_regex(messages.whole.take(others), _CUT_EARLY)
    cut = others[messages.has(b"start_time")[others] | cut_early.to_numpy(zero_copy_only=False)]
    faults.damaged(messages.at[cut[~messages.unfinished[cut]]])
    faults.unfinished(messages.at[cut[messages.unfinished[cut]]])


def may_have_router_lines(layout: Layout) -> bool:
    """A test that is far quicker than parsing."""
    return bool(len(layout.text.find(b"request_id:", rarest=b"q")))


def _is_cumulative(messages: Messages) -> Mask:
    """`end_time:<t> + <delta>` comes with the env_time of the trajectory so far."""
    ends = messages.field(b"end_time", np.arange(len(messages.at)))
    return messages.text.next_of(messages.text.find_byte(b"+"), ends.starts) < ends.stops


def _follows_status(messages: Messages, word: bytes) -> Mask:
    after_comma = messages.starts + len(_LEAD + _STATUS + b",")
    return messages.text.has(word, messages.text.skip_blanks(after_comma))


def _is_router(messages: Messages, key: bytes) -> Mask:
    rows = np.flatnonzero(messages.has(key))
    keys = messages.key(key)[rows]
    found = np.zeros(len(messages.at), np.bool_)
    for word in (b"chat ", *_ROLES.values()):
        found[rows] |= messages.text.has(word, keys - len(word))
    return found


def _route(fields: Fields, kind: str, key: bytes, column: str) -> Rows:
    fields.number(column, key, SECONDS)
    fields.name("app_id", b"appID")
    fields.name("address", b"address")
    fields.name("raw_id", b"request_id", identifies=True)
    spells_step = pc.match_substring_regex(fields.names["raw_id"], r"--\d").fill_null(False)
    fields.require(spells_step.to_numpy(zero_copy_only=False))
    fields.names["role"] = _roles(fields)
    return fields.finish(kind)


def _roles(fields: Fields) -> pa.Array:
    """The role is the word before the message, or the first of its first key."""
    choice: Positions = np.zeros(len(fields.at), np.int64)
    for index, word in enumerate(_ROLES.values(), 1):
        leads = fields.faults.layout.text.has(word, fields.at - len(word))
        choice[leads | _follows_status(fields.messages, word)[fields.rows]] = index
    return pa.array([None, *_ROLES], pa.string()).take(choice)


def _step(fields: Fields) -> None:
    fields.name("app_id", b"appID", identifies=True)
    fields.number("step", b"step_idx", COUNT, identifies=True)


def _call(fields: Fields, kind: str, tick: str) -> Rows:
    _step(fields)
    fields.date(f"{tick}_start_tick", b"start_time")
    fields.date(f"{tick}_end_tick", b"end_time")
    fields.number(f"{kind}_s", f"{kind}_time".encode(), SECONDS)
    return fields.finish(kind)


def _lengths(fields: Fields) -> Rows:
    _step(fields)
    fields.number("prompt_len", b"prompt_length", COUNT)
    fields.number("output_len", b"response_length", COUNT)
    return fields.finish("lengths")


def _canceled(fields: Fields) -> Rows:
    _step(fields)
    return fields.finish("canceled")


def _reward(fields: Fields) -> Rows:
    fields.name("app_id", b"appID", identifies=True)
    fields.number("reward", b"final reward", SCORE)
    return fields.finish("reward")


def _totals(fields: Fields) -> Rows:
    fields.name("app_id", b"appID", identifies=True)
    for column, (key, allowed, required) in _TOTALS_LISTS.items():
        fields.number_list(column, key, allowed, required=required)
    return fields.finish_by_step("totals")
