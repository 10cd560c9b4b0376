"""Rows in, rows out: the phases of a request, and the load of an engine."""

import pyarrow as pa
import pytest

from rollscope._base import sql
from rollscope._measure import concurrency

TICKS = {
    **{"call_start_us": 0, "route_us": 1, "add_us": 3, "schedule_us": 6, "prefill_done_us": 10},
    **{"finish_us": 15, "reply_us": 16, "env_start_us": 20, "env_end_us": 27, "earlier_end_us": None},
}
ENGINE_TICKS = ("add_us", "schedule_us", "prefill_done_us", "finish_us")


def intervals(status="ok", **ticks):
    columns = {name: pa.array([tick], pa.int64()) for name, tick in (TICKS | ticks).items()}
    with sql.database() as db:
        db.store("timeline", pa.table(columns | {"status": [status]}))
        return db.rows("measure/intervals")


def test_an_earlier_request_keeps_the_time_in_which_it_was_under_way():
    own_us = {row["stage"]: row["own_us"] for row in intervals(earlier_end_us=8)}
    assert own_us == {"engine_choice": 0, "delivery": 0, "queue": 0, "prefill": 2, "decode": 5, "env": 7}


@pytest.mark.parametrize(
    ("status", "unknown", "unsplit"),
    [
        ("ok", [], []),
        ("ok", ["add_us"], [("before_first_tick", 1, 6)]),
        ("preempted", ["schedule_us"], [("queue_and_prefill", 3, 10)]),
        ("ok", ["prefill_done_us"], [("prefill_and_decode", 6, 15)]),
        ("ok", ["schedule_us", "prefill_done_us"], [("prefill_and_decode", 3, 15)]),
        ("unfinished", ["finish_us"], [("unfinished", 10, 16)]),
        ("unfinished", ["finish_us", "reply_us"], [("unfinished", 10, None)]),
        ("no_engine_record", ENGINE_TICKS, [("whole_call", 1, 16)]),
    ],
)
def test_what_the_ticks_do_not_split_is_one_interval(status, unknown, unsplit):
    rows = intervals(status, **dict.fromkeys(unknown))
    assert [
        (row["stage"], row["from_us"], row["to_us"]) for row in rows if row["phase"] == "llm_unsplit"
    ] == unsplit


SPANS = pa.table(
    {
        "key_no": [1, 0, 0, 0, 0],
        "engine_key": [7, 7, 7, 7, 9],
        "from_us": [5, 0, 4, 10, 10],
        "to_us": [6, 10, 12, 12, 10],
        "tokens": [1000, 1, 10, 100, 5],
    }
)


def test_the_load_has_one_row_for_each_instant_of_each_engine():
    load = concurrency.load(SPANS, ["tokens"]).select(["key_no", "engine_key", "at_us", "tokens"])
    assert [tuple(row.values()) for row in load.to_pylist()] == [
        *((0, 7, 0, 1), (0, 7, 4, 11), (0, 7, 10, 110), (0, 7, 12, 0)),
        *((0, 9, 10, 0), (1, 7, 5, 1000), (1, 7, 6, 0)),
    ]


def test_a_span_s_integral_is_of_its_own_engine_s_load():
    assert concurrency.with_integrals(SPANS, ["tokens"])["tokens_us"].to_pylist() == [1000, 70, 286, 220, 0]
