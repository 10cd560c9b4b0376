"""The probe and the recorder against real llama.cpp servers. Tokens are few: each costs 30 ms of CPU."""

import asyncio
import json
import subprocess
import sys
import urllib.request

import pytest

from rollscope.probe import Probe, Prompts, Sampling
from support.components import ROOT
from support.jobs import run_jobs
from support.llama_server import SLOTS, llama_server
from support.pipeline import analyse, command
from support.written_steps import written_steps


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama") / "log") as server:
        yield server


def ask(server, path, body=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{server.url}/{path}", body and json.dumps(body).encode()) as reply:
        return json.load(reply)


def test_it_reports_its_slots(llama, probe_command):
    status, printed = probe_command(llama.url, "--check")
    assert status == 0
    assert f"0 running, 0 waiting, {SLOTS} slots free" in printed


def test_text_and_its_token_ids_get_the_same_reply(llama, tmp_path):
    text = "One, two, three,"
    ids = ask(llama, "tokenize", {"content": text})["tokens"]
    workload = Prompts([text, ids, [10**7]], requests=3, concurrency=1, max_tokens=3)
    seen = []
    run = Probe([llama.url]).run(
        workload, tmp_path, sampling=Sampling(temperature=0), on_response=seen.append
    )
    asyncio.run(run)

    from_text, from_ids, refused = seen
    assert from_text.text == from_ids.text == " four, five"
    assert ask(llama, "detokenize", {"tokens": from_text.token_ids})["content"] == from_text.text
    assert refused.error == "HTTP 400: Prompt contains invalid tokens"
    for step in written_steps(tmp_path)[:2]:
        assert (step["prompt_len"], step["output_len"]) == (len(ids), 3)
        assert step["add_tick"] < step["schedule_tick"] < step["prefill_done_tick"] < step["finish_tick"]


def test_a_repeated_prompt_is_cached_but_for_its_last_token(llama, tmp_path):
    workload = Prompts([[2001, 2002, 2003, 2004, 2005]], requests=2, concurrency=1, max_tokens=1)
    asyncio.run(Probe([llama.url]).run(workload, tmp_path))
    assert list(run_jobs(tmp_path).requests["cached_len"]) == [0, 4]


def test_a_request_that_finds_no_free_slot_queues_until_one_is(llama, tmp_path):
    workload = Prompts(["One, two, three,"], requests=SLOTS + 1, concurrency=SLOTS + 1, max_tokens=8)
    asyncio.run(Probe([llama.url]).run(workload, tmp_path, sampling=Sampling(temperature=0)))
    *served, queued = sorted(written_steps(tmp_path), key=lambda step: step["prefill_done_tick"])
    freeing = min(served, key=lambda step: step["finish_tick"])
    midway = (freeing["prefill_done_tick"] + freeing["finish_tick"]) / 2
    assert freeing["schedule_tick"] < midway < queued["schedule_tick"]


def test_it_takes_the_sampling_options(llama, probe_command):
    options = (
        "--prompt-words 3 --requests 1 --max-tokens 1 --temperature 0.5 --top-k 7 --top-p 0.75 --seed 11 "
        '--repetition-penalty 1.25 --frequency-penalty 0.125 --presence-penalty 0.25 --extra {"id_slot":0}'
    )
    probe_command(llama.url, *options.split())
    expected = {
        "temperature": 0.5,
        "top_k": 7,
        "top_p": 0.75,
        "seed": 11,
        "repeat_penalty": 1.25,
        "frequency_penalty": 0.125,
        "presence_penalty": 0.25,
        "ignore_eos": True,
    }
    used = ask(llama, "slots")[0]["params"]
    assert {name: used[name] for name in expected} == expected


@pytest.fixture(scope="module")
def example_loop(llama, tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("example_loop")
    options = ["--iterations", "1", "--samples", "1", "--max-tokens", "3"]
    subprocess.run(
        [sys.executable, ROOT / "docs/examples/agent_loop.py", llama.url, run_dir, *options], check=True
    )
    return analyse(run_dir)


def test_the_example_loop_is_analysed(example_loop):
    requests = example_loop.requests
    assert example_loop.problems == []
    assert requests["app_id"].nunique() == requests["prompt_group"].nunique() == 2
    assert (set(requests["status"]), set(requests["tool"])) == ({"ok"}, {"check_answer"})
    assert requests["ttft_ms"].between(0, requests["llm_ms"]).all()
    assert sum(event["name"] == "Env-Execute" for event in example_loop.slices(1)) == len(requests)


def test_a_replay_has_the_recorded_shape_and_can_be_compared(example_loop, llama, probe_command, tmp_path):
    status, _ = probe_command(llama.url, "--replay", example_loop.out_dir, "--iteration", 1)
    assert status == 0
    shape = ["iteration", "app_id", "step", "prompt_group", "prompt_len", "output_len", "tool", "status"]
    replay = analyse(tmp_path)
    assert replay.requests[shape].equals(example_loop.requests[shape])
    status, printed = command("compare", example_loop.out_dir, replay.out_dir)
    assert status == 0, printed
    assert "decode" in printed


def test_of_two_servers_the_diagnosis_names_the_slower(llama, probe_command, tmp_path):
    options = f"--requests 16 --concurrency {SLOTS} --prompt-words 1 --max-tokens 8"
    with llama_server(tmp_path / "server.out") as slow, slow.slowed():
        status, printed = probe_command(llama.url, slow.url, *options.split())
    assert status == 0, printed

    result = analyse(tmp_path)
    findings = result.summary["findings"]
    assert [each["subject"] for each in findings if each["kind"] == "slow_engine"] == [slow.address]
    assert slow.address in (result.out_dir / "diagnosis.txt").read_text()
