"""Each way in which an engine spells, repeats or splits a request."""

import pytest

from support.handmade import (
    ADDRESS,
    ENGINE_METRICS,
    MATCHED,
    T0,
    Call,
    assert_has,
    assert_request,
    drawn,
    problems_of,
    rows_of,
    write_app_stats,
    write_dump,
)
from support.pipeline import analyse

FIRST_TRIES = [
    "cmpl-{}-0",
    "chatcmpl-{}",
    "cmpl-{}-h-0",
    "cmpl-{}-h-9f3a61bc-0",
    "chatcmpl-{}-h-9f3a61bc",
    "cmpl-{}-h-12345678-0",
    "chatcmpl-{}-h-12345678",
]
RETRIES = [
    "cmpl-{}-r1-0",
    "cmpl-{}-h-r2-0",
    "cmpl-{}-h-9f3a61bc-r1-0",
    "chatcmpl-{}-r1",
    "chatcmpl-{}-h-9f3a61bc-r2",
    "cmpl-{}-h-h-r1-0",
]
PAIRS = ["cmpl-{}-ROLE-0", "cmpl-{}-ROLE-9f3a61bc-0", "chatcmpl-{}-ROLE-12345678", "cmpl-{}-ROLE-r1-0"]
LOST = {"schedule_tick": 0, "prefill_done_tick": 0, "finish_tick": 0, "prompt_len": 0, "output_len": 0}
DECODER = "192.0.2.2:8000-0"


def in_each_version(spellings):
    """A call for each spelling, also with what vLLM 0.14 and later put around it."""
    wrapped = [
        wrap % spelling
        for spelling in spellings
        for wrap in ("%s", "%s-a1b2c3d4", "%s-00000012", "0_%s-a1b2c3d4")
    ]
    return {spelling: Call(f"4-{spelling.format('B')}", step=12) for spelling in wrapped}


SPELT, RETRIED, SPLIT = map(in_each_version, (FIRST_TRIES, RETRIES, PAIRS))
BRANCHES = [Call("tree", 1, at) for at in (5, 5.5, 6)]
THINNED = [Call("tree_with_a_lost_record", 0, at) for at in (0, 0.5, 1)]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    run = tmp_path_factory.mktemp("ids")
    dumped = [call.dumped(spelling) for spelling, call in (SPELT | RETRIED).items()]
    dumped += [call.dumped("cmpl-{}-h-0", add_tick=T0 + 0.105, **LOST) for call in RETRIED.values()]
    prefilled, decoded = [], []
    for spelling, call in SPLIT.items():
        prefilled.append(call.dumped(spelling.replace("ROLE", "p"), finish_tick=T0 + 0.909997, output_len=1))
        handed_over = {"add_tick": T0 + 0.92, "schedule_tick": T0 + 0.93, "prefill_done_tick": T0 + 0.96}
        decoded.append(call.dumped(spelling.replace("ROLE", "d"), **handed_over))

    resumed = Call("preempted_in_decode")
    prefilled.append(resumed.dumped("cmpl-{}-p-0", finish_tick=T0 + 0.909997, output_len=1))
    decoded.append(resumed.dumped("cmpl-{}-d-0", **handed_over | {"schedule_tick": T0 + 2}))
    prefilled.append(Call("moved").dumped(add_tick=T0 + 0.105, **LOST))
    dumped.append(Call("moved").dumped())

    samples, first_won, never_won = Call("samples"), Call("first_try_finished"), Call("no_try_finished")
    dumped += [
        samples.dumped("0_cmpl-{}-0-a1b2c3d4", finish_tick=T0 + 1.91, output_len=21),
        samples.dumped("1_cmpl-{}-0-a1b2c3d4"),
        first_won.dumped("cmpl-{}-h-0"),
        first_won.dumped("cmpl-{}-h-r1-0", add_tick=T0 + 2, **LOST),
        never_won.dumped("cmpl-{}-h-0", **LOST),
        never_won.dumped("cmpl-{}-h-r1-0", add_tick=T0 + 2, **LOST),
    ]
    sends = [Call("tree"), *BRANCHES, THINNED[0], THINNED[2]]
    dumped += [call.dumped(f"cmpl-{{}}-h-{99 - n:08x}-0") for n, call in enumerate(sends)]
    alike = [Call("1", 11), Call("11", 1), Call("1", 1), Call("a--b"), Call("a-p-0"), Call("a-r1")]
    dumped += [call.dumped(output_len=10 + n) for n, call in enumerate(alike)]

    calls = [
        *SPELT.values(),
        *RETRIED.values(),
        samples,
        first_won,
        never_won,
        Call("moved"),
        Call("tree"),
        *BRANCHES,
        *THINNED,
        *alike,
    ]
    write_app_stats(
        run,
        1,
        [call.stats() for call in calls]
        + [call.stats(address=DECODER) for call in [*SPLIT.values(), resumed]],
    )
    write_dump(run, dumped)
    write_dump(run, prefilled, pid=7002)
    write_dump(run, decoded, pid=7003)
    return analyse(run)


@pytest.mark.parametrize("spelling", SPELT)
def test_each_spelling_is_joined(result, spelling):
    call = SPELT[spelling]
    assert_request(
        result, call.id, MATCHED, step=12, address=ADDRESS, original_request_key=spelling.format(call.id)
    )


@pytest.mark.parametrize("spelling", RETRIED)
def test_of_retries_the_one_that_finished_counts(result, spelling):
    assert_request(result, RETRIED[spelling].id, MATCHED, add_tick=T0 + 0.11)


def test_a_first_try_that_finished_beats_a_retry_that_did_not(result):
    assert_request(result, "first_try_finished--0", MATCHED)


def test_a_retry_on_another_engine_need_not_be_spelt_as_one(result):
    assert_request(result, "moved--0", MATCHED)


def test_tries_of_which_none_finished_are_one_unfinished_request(result):
    assert_request(result, "no_try_finished--0", status="unfinished", e2e_ms=None)


def test_retries_are_listed(result):
    assert result.summary["problems"]["retried_request"] == len(RETRIED) + 3 + sum(
        "-r1" in spelling for spelling in SPLIT
    )


@pytest.mark.parametrize("spelling", SPLIT)
def test_prefill_and_decode_records_make_one_request(result, spelling):
    assert_request(result, SPLIT[spelling].id, MATCHED, address=DECODER)


def test_a_request_preempted_on_the_decode_engine_is_preempted(result):
    assert_request(
        result, "preempted_in_decode--0", MATCHED, status="preempted", queue_ms=None, prefill_ms=None
    )


def test_of_parallel_samples_the_last_to_finish_counts(result):
    assert_request(result, "samples--0", MATCHED)
    assert [problem[1:] for problem in problems_of(result, "parallel_samples")] == [(1, "samples--0")]


def test_each_send_of_a_tree_search_meets_its_own_record(result):
    rows = rows_of(result, request_id="tree--1")
    assert len(rows) == 3
    for row, call in zip(rows, BRANCHES, strict=True):
        assert_has(row, MATCHED, call.agent_ticks(), call.engine_record())


def test_a_send_with_no_record_takes_none_from_its_siblings(result):
    first, second, third = rows_of(result, app_id="tree_with_a_lost_record")
    assert_has(first, ENGINE_METRICS, THINNED[0].engine_record())
    assert_has(second, status="no_engine_record")
    assert_has(third, ENGINE_METRICS, THINNED[2].engine_record())


def test_branches_that_overlap_are_all_drawn(result):
    decodes = [
        event["ts"]
        for event in result.slices(1)
        if event["args"]["app"] == "tree" and event["name"] == "vLLM-Decode"
    ]
    assert sorted(decodes) == [round(call.tick(0.91) * 1e6) for call in [Call("tree"), *BRANCHES]]
    assert len(drawn(result, "App:tree")) == 12


def test_ids_that_look_alike_are_kept_apart(result):
    for n, request_id in enumerate(["1--11", "11--1", "1--1", "a--b--0", "a-p-0--0", "a-r1--0"]):
        assert_request(result, request_id, status="ok", output_len=10 + n)


def test_no_engine_record_is_left_over(result):
    assert result.summary["requests"]["engine_only"] == 0


def test_behind_a_proxy_both_sides_are_kept_and_an_id_of_each_is_shown(tmp_path):
    fresh = "chatcmpl-0b5c7a52-6f0e-4c57-9d0a-123456789012"
    write_app_stats(tmp_path, 1, [Call("proxied").stats()])
    write_dump(tmp_path, [{fresh: Call("proxied").engine_record()}])
    result = analyse(tmp_path)

    assert_request(result, "proxied--0", status="no_engine_record")
    assert_request(result, fresh, ENGINE_METRICS, iteration=1, app_id=None, address="pid:7001")
    ((_, _, example),) = problems_of(result, "low_match_rate")
    for shown in (example, result.printed):
        assert "proxied--0" in shown
        assert fresh in shown
