"""Spans as vLLM writes them: aborts, several samples, its spellings of an id, and which engine is which."""

import pytest

from support.diagnosing import diagnose_run
from support.handmade import MATCHED, Call, assert_request, rows_of, write_lines
from support.jobs import run_jobs
from support.pipeline import analyse


def span(call, request_id, *, resource=None, span_id=None, **values):
    """`values` are attributes, by the end of their names."""
    export = call.span(request_id)
    (exported,) = export["resourceSpans"]
    (own,) = exported["scopeSpans"][0]["spans"]
    own["spanId"] = span_id
    own["attributes"].append({"key": "gen_ai.request.n", "value": {"intValue": "1"}})
    for pair in own["attributes"]:
        if (name := pair["key"].rpartition(".")[2]) in values:
            pair["value"] = {next(iter(pair["value"])): values[name]}
    if resource:
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in resource.items()]
        exported["resource"]["attributes"] = pairs
    return export


def write_run(folder, spans, calls=()):
    write_lines(folder / "traces.jsonl", spans)
    if calls:
        write_lines(folder / "steps.jsonl", [call.step_line(iteration=1, address=None) for call in calls])
    return folder


def test_a_span_with_no_output_token_was_aborted(tmp_path):
    call = Call("a")
    aborted = {"time_to_first_token": 2.8, "time_in_model_prefill": 864000.5, "time_in_queue": -864000.1}
    result = analyse(
        write_run(tmp_path, [span(call, "chatcmpl-a--0", completion_tokens="0", **aborted)], [call])
    )
    assert_request(result, call.id, status="unfinished", ttft_ms=None, prefill_ms=None, queue_ms=None)
    assert result.summary["problems"] == {"unfinished_request": 1}
    assert "some_reply_lengths" not in {each["kind"] for each in result.summary["missing"]}


def samples(call, spelling, **values):
    """Three, of which two are alike in all but their span's id. Each token takes 50 ms."""
    return [
        span(call, spelling.format(n), span_id=f"{n}", completion_tokens=tokens, e2e=e2e, **values)
        for n, (tokens, e2e) in enumerate([(21, 1.8), (21, 1.8), (41, 2.8)])
    ]


@pytest.mark.parametrize("has_agent", [True, False])
@pytest.mark.parametrize(
    ("spelling", "n"),
    [
        ("chatcmpl-a--0", 3),
        ("chatcmpl-a--0_parallel_sample_{}", 1),
        ("{}_chatcmpl-a--0", 1),
        ("{}_generate-tokens-a--0", 1),
    ],
)
def test_each_sample_is_a_sequence_of_its_own_and_the_last_is_the_step(spelling, n, has_agent, tmp_path):
    call = Call("a")
    spans = samples(call, spelling, n=n)
    result = analyse(write_run(tmp_path, [*spans, spans[0]], [call] if has_agent else []))

    rows = rows_of(result, request_id=call.id)
    assert sorted((row["output_len"], round(row["tpot_ms"])) for row in rows) == [
        (21, 50),
        (21, 50),
        (41, 50),
    ]
    assert [row["output_len"] for row in rows if row["llm_ms"]] == [41] * has_agent
    assert result.table("engines")[["requests", "output_tokens", "peak_running"]].values.tolist() == [
        [3, 83, 3]
    ]
    assert result.table("trajectories")[["steps", "output_tokens"]].values.tolist() == [[1, 41]]
    assert result.summary["iterations"][0]["output_tokens"] == 83
    assert result.summary["problems"] == {}


def test_samples_with_an_id_that_names_no_step(tmp_path):
    result = run_jobs(write_run(tmp_path, samples(Call("a"), "chatcmpl-9f", n=3)))
    assert sorted(result.requests["output_len"]) == [21, 21, 41]


@pytest.mark.parametrize("sent", ["a--0", "own-id"])
def test_the_id_of_the_token_endpoint_joins(sent, tmp_path):
    call = Call("a")
    write_lines(tmp_path / "traces.jsonl", [span(call, f"generate-tokens-{sent}")])
    write_lines(tmp_path / "steps.jsonl", [call.step_line(request_id=sent)])
    assert_request(run_jobs(tmp_path), sent, MATCHED)


@pytest.mark.parametrize(
    ("resources", "names"),
    [
        ([{"vllm.process_id": "1"}, {"vllm.process_id": "2"}], ["unknown_service/1", "unknown_service/2"]),
        ([{"service.name": "v", "service.instance.id": name} for name in "ab"], ["v/a", "v/b"]),
        (
            [{"service.name": "v", "host.name": host, "vllm.process_id": "1"} for host in "gh"],
            ["v/g:1", "v/h:1"],
        ),
        ([{"service.name": name, "vllm.process_id": "1"} for name in "vw"], ["v", "w"]),
    ],
)
def test_engines_that_share_a_name_are_told_apart(resources, names, tmp_path):
    spans = [span(Call("a"), f"chatcmpl-{n}", resource=resource) for n, resource in enumerate(resources)]
    assert list(run_jobs(write_run(tmp_path, spans)).table("engines")["address"]) == names


@pytest.mark.parametrize(
    ("replaced", "late_s", "own_ticks", "requests"),
    [(20, 0, False, 20), (20, 0, True, 20), (5, 0, False, 20), (5, 1.5, False, 25)],
    ids=["all", "client's timings", "some", "other traffic"],
)
def test_spans_under_other_ids_are_the_same_requests_if_they_fit(
    replaced, late_s, own_ticks, requests, tmp_path
):
    calls = [Call(f"t{n}", at=3 * n) for n in range(20)]
    spans = [span(call.later(late_s), f"chatcmpl-{n}") for n, call in enumerate(calls[:replaced])]
    write_lines(
        tmp_path / "traces.jsonl", spans + [span(call, f"chatcmpl-{call.id}") for call in calls[replaced:]]
    )
    timings = (call.engine_record(timing_source="client") if own_ticks else {} for call in calls)
    write_lines(
        tmp_path / "steps.jsonl",
        [call.step_line(iteration=1, **own) for call, own in zip(calls, timings, strict=True)],
    )

    found = diagnose_run(tmp_path, ["engines"])

    assert found.iterations[0]["requests"] == found.tables["engines"]["requests"].sum() == requests


def test_spans_cannot_show_preemptions(tmp_path):
    call = Call("a")
    found = diagnose_run(write_run(tmp_path, [span(call, "chatcmpl-a--0")], [call]), ["engines"])
    assert found.tables["engines"]["preemptions"].isna().all()
    assert "preemptions" in found.gaps


def test_an_id_sent_thousands_of_times_is_paired_though_a_span_is_missing(tmp_path):
    calls = [Call("a", at=n / 2) for n in range(2000)]
    result = run_jobs(write_run(tmp_path, [span(call, "chatcmpl-a--0") for call in calls[:-1]], calls))
    requests = result.requests
    assert list(requests["status"]) == ["ok"] * 1999 + ["no_engine_record"]
    assert (requests["add_tick"] - requests["vllm_start_tick"]).dropna().between(0.1, 0.12).all()
