"""Each odd record of app_stats and of the dumps, as a trajectory of one run."""

import pytest

from support.handmade import (
    ADDRESS,
    AGENT_METRICS,
    ENGINE_METRICS,
    MATCHED,
    NO_AGENT_METRICS,
    NO_ENGINE_METRICS,
    T0,
    Call,
    assert_request,
    drawn,
    problems_of,
    rows_of,
    trajectory,
    write_app_stats,
    write_dump,
)
from support.pipeline import analyse

TRUNCATIONS = ("PROMPT_TRUNCATION", "EXCEED_MODEL_LENGTH")
REASONS = ("ENV_DONE", "MAX_STEPS", "TRUNCATION", "TIMEOUT", "ENV_TIMEOUT", "MODEL_ERROR", "A_NEW_REASON")
GROUPED = "48-183753f1-2011-4a8f-9824-2908e58733ea681391"
UNFINISHED = {"finish_tick": 0, "prompt_len": 0, "output_len": 0}
ODD_ENGINE_RECORDS = {
    "clean": {},
    GROUPED: {},
    "007": {},
    "7": {"output_len": 21},
    "preempted": {"schedule_tick": T0 + 2},
    "no_schedule_hook": {"schedule_tick": 0},
    "one_token": {"output_len": 1, "finish_tick": T0 + 0.909997},
    "unfinished": UNFINISHED,
    "aborted_in_queue": UNFINISHED | {"schedule_tick": 0, "prefill_done_tick": 0},
    "no_prefill_tick": {"prefill_done_tick": 0},
    "backwards": {"finish_tick": T0 + 0.5},
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    run = tmp_path_factory.mktemp("records")
    stats = [Call(name).stats() for name in [*ODD_ENGINE_RECORDS, "agent_only", "in_two_dumps", "copied"]]
    dumped = [Call(name).dumped(**fields) for name, fields in ODD_ENGINE_RECORDS.items()]

    stats.append(Call("bypassed").stats(address="", route_tick=T0 + 2.919))
    app_id, older = Call("older_build").stats()
    stats.append((app_id, {name: value for name, value in older.items() if name != "vllm_end_tick"}))
    sent, failed = trajectory("failed")
    stats += [sent.stats(), failed.stats_without_ticks()]
    for reason in TRUNCATIONS:
        sent, never_sent = trajectory(reason)
        stats += [sent.stats(), never_sent.stats_without_ticks(address="", terminal_reason=reason)]
    stats.append(Call("never_began").stats_without_ticks(address="", terminal_reason=TRUNCATIONS[0]))
    stats += [Call(reason).stats(terminal_reason=reason) for reason in REASONS]
    dumped += [
        Call(name).dumped()
        for name in ("bypassed", "older_build", "failed", "copied", *TRUNCATIONS, *REASONS)
    ]
    dumped += [Call("in_two_dumps").dumped(**UNFINISHED), Call("engine_only").dumped()]
    dumped.append({"a-proxy's-id": Call("").engine_record()})

    write_app_stats(run, 1, stats)
    write_dump(run, dumped)
    rest = Call("in_two_dumps").dumped(add_tick=0, schedule_tick=0, prefill_done_tick=0)
    write_dump(run, [rest, Call("copied").dumped()], index=1)
    return analyse(run)


def names(slices):
    return [name for name, _, _ in slices]


def test_a_clean_request_has_every_metric(result):
    call = Call("clean")
    assert_request(
        result,
        "clean--0",
        MATCHED,
        call.agent_ticks(),
        call.engine_record(),
        iteration=1,
        attempt=1,
        app_id="clean",
        step=0,
        address=ADDRESS,
        is_estimated=False,
        time_diff_ms=20,
    )
    (row,) = rows_of(result, app_id="clean")
    rates = [row[name] for name in ("prompt_processing_speed", "output_speed_tps", "time_diff_percent")]
    assert rates == pytest.approx([100 / 0.8, 20, 100 * 20 / 2820], rel=1e-4)


def test_a_clean_request_is_drawn_phase_by_phase(result):
    assert drawn(result, "App:clean") == [
        ("Router-Wait", 0, 0.1),
        ("Route", 0.1, 0.11),
        ("vLLM-Schedule", 0.11, 0.41),
        ("vLLM-Prefill", 0.41, 0.91),
        ("vLLM-Decode", 0.91, 2.91),
        ("Env-Execute", 3, 4),
    ]


def test_the_prompt_group_is_the_start_of_the_app_id(result):
    assert_request(result, f"{GROUPED}--0", prompt_group="48")
    assert_request(result, "7--0", prompt_group=None)


def test_ids_stay_text(result):
    assert_request(result, "007--0", app_id="007", output_len=41)
    assert_request(result, "7--0", app_id="7", output_len=21)


def test_a_preempted_request_has_no_queue_or_prefill_time(result):
    assert_request(result, "preempted--0", MATCHED, status="preempted", queue_ms=None, prefill_ms=None)
    assert drawn(result, "App:preempted")[2:4] == [
        ("vLLM-Schedule+Prefill", 0.11, 0.91),
        ("vLLM-Decode", 0.91, 2.91),
    ]


def test_without_a_schedule_tick_queue_and_prefill_are_one(result):
    assert_request(result, "no_schedule_hook--0", MATCHED, schedule_tick=None, queue_ms=None, prefill_ms=None)
    assert drawn(result, "App:no_schedule_hook")[2] == ("vLLM-Schedule+Prefill", 0.11, 0.91)


def test_a_one_token_reply_has_no_decode_and_no_tpot(result):
    assert_request(
        result,
        "one_token--0",
        status="ok",
        ttft_ms=800,
        e2e_ms=799.997,
        decode_ms=0,
        tpot_ms=None,
        tpot_category="unknown",
        output_speed_tps=None,
    )
    assert "vLLM-Decode" not in names(drawn(result, "App:one_token"))


def test_an_unfinished_request_keeps_what_is_known(result):
    unknown = dict.fromkeys(["finish_tick", "prompt_len", "output_len", "decode_ms", "tpot_ms", "e2e_ms"])
    assert_request(result, "unfinished--0", MATCHED, unknown, status="unfinished")
    assert ("vLLM-Unfinished", 0.91, 2.92) in drawn(result, "App:unfinished")


def test_a_request_aborted_in_the_queue_has_no_engine_metric(result):
    assert_request(result, "aborted_in_queue--0", NO_ENGINE_METRICS, status="unfinished", add_tick=T0 + 0.11)
    assert ("vLLM-Unfinished", 0.11, 2.92) in drawn(result, "App:aborted_in_queue")


def test_without_a_first_token_tick_only_queue_and_latency_are_known(result):
    assert_request(result, "no_prefill_tick--0", NO_ENGINE_METRICS, status="ok", queue_ms=300, e2e_ms=2800)


def test_a_phase_that_runs_backwards_is_unknown_and_listed(result):
    assert_request(result, "backwards--0", ttft_ms=800, decode_ms=None, tpot_ms=None)
    assert [problem[1:] for problem in problems_of(result, "ticks_out_of_order")] == [(1, "backwards--0")]


def test_an_id_in_two_dumps_is_one_request_with_the_set_values(result):
    assert_request(result, "in_two_dumps--0", MATCHED)
    assert_request(result, "copied--0", MATCHED)


def test_a_request_that_no_engine_recorded_is_one_call(result):
    assert_request(result, "agent_only--0", AGENT_METRICS, NO_ENGINE_METRICS, status="no_engine_record")
    assert drawn(result, "App:agent_only") == [
        ("Router-Wait", 0, 0.1),
        ("LLM-Call", 0.1, 2.92),
        ("Env-Execute", 3, 4),
    ]


def test_a_count_of_messages_is_never_taken_for_tokens(result):
    assert_request(result, "agent_only--0", prompt_len=None)


def test_a_request_that_only_an_engine_recorded_is_placed_by_its_time(result):
    assert_request(result, "engine_only--0", ENGINE_METRICS, NO_AGENT_METRICS, iteration=1, address=ADDRESS)


def test_a_record_that_names_no_trajectory_has_a_thread_of_its_own(result):
    assert_request(result, "a-proxy's-id", ENGINE_METRICS, app_id=None, step=None, iteration=1)
    assert names(drawn(result, "Request:a-proxy's-id")) == ["vLLM-Schedule", "vLLM-Prefill", "vLLM-Decode"]


def test_the_route_tick_of_a_bypassed_router_is_ignored(result):
    assert_request(result, "bypassed--0", MATCHED, route_tick=None, address=ADDRESS)
    assert drawn(result, "App:bypassed")[:2] == [("Route", 0, 0.11), ("vLLM-Schedule", 0.11, 0.41)]


def test_an_older_build_has_no_llm_time(result):
    assert_request(result, "older_build--0", MATCHED, llm_ms=None)


def test_a_failed_request_takes_its_step_from_its_id(result):
    assert_request(result, "failed--0", MATCHED)
    assert_request(
        result, "failed--1", NO_AGENT_METRICS, step=1, route_tick=T0 + 5.1, status="no_engine_record"
    )


@pytest.mark.parametrize("reason", TRUNCATIONS)
def test_a_never_sent_step_is_no_request_and_displaces_none(result, reason):
    assert [row["step"] for row in rows_of(result, app_id=reason)] == [0]
    assert_request(result, f"{reason}--0", MATCHED)


def test_never_sent_steps_are_listed(result):
    assert not rows_of(result, app_id="never_began")
    assert result.summary["problems"]["never_sent_step"] == 3


@pytest.mark.parametrize("reason", REASONS)
def test_any_terminal_reason_is_passed_on(result, reason):
    assert_request(result, f"{reason}--0", MATCHED, terminal_reason=reason)


def test_the_summary_counts_each_status(result):
    assert result.summary["requests"]["total"] == 29
    assert result.summary["requests"]["by_status"] == {
        "ok": 24,
        "preempted": 1,
        "unfinished": 2,
        "no_engine_record": 2,
    }


def test_statistics_leave_out_what_is_unknown(result):
    queue = result.summary["metrics"]["queue_ms"]
    assert [queue[figure] for figure in ("count", "min", "mean", "max")] == pytest.approx(
        [24, 300, 300, 300], abs=1e-3
    )


def test_every_record_is_a_request_merged_into_one_or_listed(result):
    agent_records, engine_records = 30, 29
    assert result.summary["records"] == {
        "read": agent_records + engine_records,
        "requests": 29,
        "merged": 27,
        "markers_and_outcomes": 0,
        "listed": 3,
    }


def test_no_engine_is_said_to_be_skewed(result):
    assert not {"clock_skew", "clock_in_doubt"} & result.summary["problems"].keys()


def test_the_csv_leaves_unknown_cells_empty(result):
    (row,) = (r for r in result.csv_rows("request_statistics_enhanced.csv") if r["app_id"] == "unfinished")
    assert [row[name] for name in ("finish_tick", "output_len", "tpot_ms", "total_execution_ms")] == [""] * 4
    assert row["status"] == "unfinished"
