"""Prompt tokens that the engine found in its prefix cache."""

import pytest

from support.handmade import MATCHED, Call, assert_request, problems_of, rows_of, write_dump, write_lines
from support.jobs import run_jobs
from support.pipeline import analyse


def span(call, cached_len, request_id=None):
    export = call.span(request_id or f"chatcmpl-{call.id}")
    attribute = {"key": "gen_ai.usage.cache_read.input_tokens", "value": {"intValue": cached_len}}
    export["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["attributes"].append(attribute)
    return export


def step_line(call, cached_len):
    return call.step_line(**call.engine_record(cached_len=cached_len))


@pytest.mark.parametrize(("file", "record"), [("steps.jsonl", step_line), ("traces.jsonl", span)])
def test_a_miss_is_zero_and_a_bad_count_is_unknown_and_listed(file, record, tmp_path):
    given = {"a": 64, "b": 0, "c": 100, "d": None, "e": -1, "f": 101}
    write_lines(tmp_path / file, [record(Call(app_id), count) for app_id, count in given.items()])

    result = analyse(tmp_path)

    assert {row["app_id"]: row["cached_len"] for row in rows_of(result)} == given | {"e": None, "f": None}
    assert sorted(problems_of(result, "bad_value")) == [(file, 1, "'-1"), (file, 1, "f--0")]
    assert result.summary["problems"] == {"bad_value": 2}


def test_the_count_is_checked_against_another_sources_prompt(tmp_path):
    fits, too_many = Call("a"), Call("b")
    write_dump(tmp_path, [fits.dumped(), too_many.dumped()])
    write_lines(tmp_path / "steps.jsonl", [fits.step_line(cached_len=64), too_many.step_line(cached_len=101)])

    result = analyse(tmp_path)

    assert_request(result, fits.id, MATCHED, cached_len=64)
    assert_request(result, too_many.id, MATCHED, cached_len=None)
    assert problems_of(result, "bad_value") == [("steps.jsonl", 1, too_many.id)]


@pytest.mark.parametrize("sent", ["a--0", "own-id"])
@pytest.mark.parametrize(("in_span", "expected"), [(48, 48), (0, 0), (None, 16)])
def test_the_engines_count_wins_if_it_has_one(sent, in_span, expected, tmp_path):
    call = Call("a")
    write_lines(tmp_path / "traces.jsonl", [span(call, in_span, f"chatcmpl-{sent}")])
    write_lines(tmp_path / "steps.jsonl", [call.step_line(request_id=sent, cached_len=16)])
    assert_request(run_jobs(tmp_path), sent, MATCHED, cached_len=expected)


def test_under_disaggregation_the_prefill_engines_count_is_taken(tmp_path):
    call = Call("a")
    write_lines(tmp_path / "traces.jsonl", [span(call, 32, "cmpl-a--0-p"), span(call, 99, "cmpl-a--0-d")])
    assert_request(run_jobs(tmp_path), call.id, cached_len=32)
