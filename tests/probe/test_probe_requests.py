"""What the probe sends, and what it makes of the replies."""

import asyncio
import json
import time

import pytest

from rollscope._base.errors import RollscopeError
from rollscope.probe import Probe, Prompts, Sampling
from support.written_steps import written_steps

TICKS = ("vllm_start", "add", "prefill_done", "finish", "vllm_end")


def send_one(engine, run_dir, prompt="two words", **options):
    workload = Prompts([prompt], requests=1, max_tokens=3)
    [response] = asyncio.run(Probe([engine.url]).run(workload, run_dir, **options)).responses
    return response


def test_a_step_has_client_ticks_and_the_servers_counts(engine, tmp_path):
    engine.token_s = 0.01
    engine.last_event = {"usage": {"prompt_tokens": 70, "completion_tokens": 9}}
    send_one(engine, tmp_path)

    [step] = written_steps(tmp_path)
    start, sent, first, last, end = (step.pop(f"{name}_tick") for name in TICKS)
    assert start <= sent < first <= last <= end
    assert first - sent >= 0.01
    assert last - sent >= 0.03
    assert step == {
        "iteration": 1,
        "app_id": "engine1_sender1",
        "step": 0,
        "request_id": engine.headers[-1]["X-Request-Id"],
        "address": engine.address,
        "prompt_len": 70,
        "output_len": 9,
        "timing_source": "client",
    }


@pytest.mark.parametrize(
    "report", [{"metrics": {"queue_time_ms": 4.0}}, {"usage": {"queue_wait_time": [4000, 70, 80]}}]
)
def test_a_reported_queue_time_gives_the_schedule_tick(engine, tmp_path, report):
    engine.token_s, engine.last_event = 0.01, report
    send_one(engine, tmp_path)
    [step] = written_steps(tmp_path)
    assert step["schedule_tick"] - step["add_tick"] == pytest.approx(0.004, abs=1e-6)


@pytest.mark.parametrize("queue_ms", [None, -1, 1e9])
def test_a_missing_or_impossible_queue_time_stays_unknown(engine, tmp_path, queue_ms):
    engine.last_event = {"metrics": {"queue_time_ms": queue_ms}}
    send_one(engine, tmp_path)
    [step] = written_steps(tmp_path)
    assert "finish_tick" in step
    assert "schedule_tick" not in step


def test_a_reported_prefill_time_gives_the_schedule_tick(engine, tmp_path):
    engine.token_s, engine.last_event = 0.01, {"timings": {"prompt_ms": 4.0}}
    assert send_one(engine, tmp_path).prefill_s == 0.004
    [step] = written_steps(tmp_path)
    assert step["prefill_done_tick"] - step["schedule_tick"] == pytest.approx(0.004, abs=1e-6)


@pytest.mark.parametrize("prompt_ms", [None, -1, 1e9])
def test_a_missing_or_impossible_prefill_time_gives_no_schedule_tick(engine, tmp_path, prompt_ms):
    engine.last_event = {"timings": {"prompt_ms": prompt_ms}}
    send_one(engine, tmp_path)
    [step] = written_steps(tmp_path)
    assert "finish_tick" in step
    assert "schedule_tick" not in step


@pytest.mark.parametrize(
    ("report", "cached_len"),
    [
        ({"usage": {"prompt_tokens_details": {"cached_tokens": 2}}}, 2),
        ({"usage": {"prompt_tokens_details": {"cached_tokens": 0}}}, 0),
        ({"usage": {"prompt_tokens_details": {}}, "timings": {"cache_n": 1}}, 1),
        ({"timings": {"cache_n": 0}}, 0),
        ({"usage": {"prompt_tokens_details": None}}, None),
    ],
)
def test_cached_tokens_are_as_the_server_reports_them(engine, tmp_path, report, cached_len):
    engine.last_event = report
    assert send_one(engine, tmp_path).cached_len == cached_len
    assert written_steps(tmp_path)[0].get("cached_len") == cached_len


def test_a_token_without_text_ends_the_prefill(engine, tmp_path):
    response = send_one(engine, tmp_path, prompt="begin_without_text")
    assert response.text == ""
    assert response.sent_tick <= response.first_token_tick <= response.end_tick


def test_without_usage_counts_stay_unknown(engine, probe_command, tmp_path):
    status, printed = probe_command(engine.url, "--requests", 1, "--extra", '{"stream_options": null}')
    assert status == 0
    assert "1 came without usage" in printed
    assert written_steps(tmp_path)[0].keys().isdisjoint({"prompt_len", "output_len"})


def test_the_callback_gets_the_request_id_and_token_ids(engine, tmp_path):
    seen = []

    async def note(response):
        seen.append(response)

    send_one(engine, tmp_path, prompt=[20_000] * 100_000, on_response=note)
    [response] = seen
    assert response.request_id == engine.headers[-1]["X-Request-Id"]
    assert response.server_id == f"cmpl-{response.request_id}"
    assert (response.token_ids, response.text, response.prompt_len) == ([100, 101, 102], " é é é", 100_000)


def test_token_ids_that_are_not_all_there_are_not_given(engine, tmp_path):
    engine.last_event = {"usage": {"completion_tokens": 4}}
    assert send_one(engine, tmp_path).token_ids is None


def test_a_failing_callback_stops_the_probe_and_keeps_its_step(engine, tmp_path):
    with pytest.raises(ZeroDivisionError):
        send_one(engine, tmp_path, on_response=lambda _: 1 / 0)
    assert written_steps(tmp_path)[0]["output_len"] == 3


def test_a_stalled_client_is_noticed(engine, tmp_path):
    workload = Prompts(requests=2, concurrency=1, max_tokens=1)
    run = Probe([engine.url]).run(workload, tmp_path, on_response=lambda _: time.sleep(0.1))
    assert asyncio.run(run).longest_lag_s > 0.08


def test_every_engine_gets_the_same_fresh_prompts(engine, peer, probe_command, tmp_path):
    status, printed = probe_command(engine.url, "--max-tokens", 4, f"{peer.url}/v1/", "--repeat", 2)
    assert status == 0
    assert "128/128" in printed
    assert f"{peer.address}: 64 of 64 answered" in printed

    ours, theirs = (sorted((b["prompt"], b["max_tokens"]) for b in each.bodies) for each in (engine, peer))
    assert ours == theirs
    assert len({prompt for prompt, _ in ours}) == 64
    assert {length for _, length in ours} == {2, 3, 4}
    assert all(body["ignore_eos"] for body in engine.bodies)
    assert len({(step["iteration"], step["app_id"], step["step"]) for step in written_steps(tmp_path)}) == 128


def test_no_pool_limit_holds_requests_back(engine, probe_command):
    engine.together = asyncio.Barrier(150)
    _, printed = probe_command(engine.url, "--concurrency", 150, "--requests", 150, "--max-tokens", 1)
    assert "150 of 150 answered" in printed


def test_concurrency_is_kept_to(engine, probe_command, tmp_path):
    engine.together = asyncio.Barrier(3)
    probe_command(engine.url, "--concurrency", 3, "--requests", 9, "--max-tokens", 1)
    spans = [(step["vllm_start_tick"], step["vllm_end_tick"]) for step in written_steps(tmp_path)]
    assert max(sum(start <= tick < end for start, end in spans) for tick, _ in spans) == 3


@pytest.mark.parametrize(("owner", "name"), [("vllm", "repetition_penalty"), ("llamacpp", "repeat_penalty")])
def test_sampling_options_are_spelt_for_the_engine(engine, probe_command, tmp_path, owner, name):
    engine.pages["/v1/models"] = {"data": [{"id": "small", "owned_by": owner}]}
    options = (
        "--prompt-ids 5,6 --requests 1 --max-tokens 2 --temperature 0 --top-k 7 --top-p 0.9 --seed 0 "
        '--repetition-penalty 1.1 --frequency-penalty 0.2 --presence-penalty -0.3 --extra {"min_p":0.05}'
    )
    probe_command(engine.url, *options.split())
    assert engine.bodies == [
        {
            "model": "small",
            "prompt": [5, 6],
            "max_tokens": 2,
            "stream": True,
            "stream_options": {"include_usage": True},
            "temperature": 0,
            "top_k": 7,
            "top_p": 0.9,
            "seed": 0,
            name: 1.1,
            "frequency_penalty": 0.2,
            "presence_penalty": -0.3,
            "min_p": 0.05,
        }
    ]
    assert json.loads((tmp_path / "probe.json").read_text())["sampling"]["top_k"] == 7


def test_extra_fields_cannot_change_what_is_timed():
    with pytest.raises(RollscopeError, match="can't set n, stream"):
        Sampling(extra={"stream": False, "n": 2})


@pytest.mark.parametrize(
    ("name", "text", "prompts"),
    [
        ("p.jsonl", '\ufeff"a b"\r\n\r\n[1, 2]\r\n{"prompt": "中文"}', ["a b", [1, 2], "中文"]),
        ("p.txt", "\ufeffa b\r\n[1, 2]\r\n\r\n中\u2028文\r\n", ["a b", "[1, 2]", "中\u2028文"]),
    ],
)
def test_prompts_from_a_file(engine, probe_command, tmp_path, name, text, prompts):
    (tmp_path / name).write_bytes(text.encode())
    probe_command(engine.url, "--prompts", tmp_path / name, "--requests", 3, "--concurrency", 1)
    assert [body["prompt"] for body in engine.bodies] == prompts


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'"a"\n{', "line 2 is not JSON"),
        (b"[1, 2.5]", "line 1 is neither text nor a list of token ids"),
        (b'{"text": "a"}', "line 1: `prompt` is neither"),
        (b"\n", "has no prompts"),
        (b"\xff", "is not UTF-8"),
    ],
)
def test_a_bad_prompt_file_is_refused_before_sending(engine, probe_command, tmp_path, content, cause):
    (tmp_path / "p.jsonl").write_bytes(content)
    status, printed = probe_command(engine.url, "--prompts", tmp_path / "p.jsonl")
    assert (status, engine.headers) == (1, [])
    assert "p.jsonl" in printed
    assert cause in printed
