"""Readiness and load, in each engine's own words."""

import pytest

from support.fake_engine import sleep_metrics
from support.written_steps import written_steps

VLLM_METRICS = """\
# TYPE vllm:num_requests_running gauge
vllm:num_requests_running{engine="0",model_name="a} 9"} 3.0
vllm:num_requests_running{engine="1",model_name="a} 9"} 4.0
vllm:num_requests_waiting{engine="0"} 2.0
vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 2.0
vllm:kv_cache_usage_perc{engine="0"} 0.5
vllm:kv_cache_usage_perc{engine="1"} 0.3
vllm:gpu_cache_usage_perc{engine="0"} 0.5
"""
LLAMA_PAGES = {
    "/v1/models": {"data": [{"id": "small", "owned_by": "llamacpp"}]},
    "/metrics": "llamacpp:requests_processing 1\nllamacpp:requests_deferred 5\n",
    "/slots": [{"is_processing": True}, {"is_processing": False}, {"is_processing": False}],
}
MINDIE_RESOURCE = {
    "runningRequestNum": 6,
    "waitingRequestNum": 1,
    "availSlotsNum": 193,
    "freeNpuBlockNums": 250,
    "totalNpuBlockNums": 1000,
}


@pytest.mark.parametrize(
    ("pages", "load"),
    [
        ({"/metrics": VLLM_METRICS}, "7 running, 2 waiting, 60% of the KV cache free"),
        (LLAMA_PAGES, "1 running, 5 waiting, 2 slots free"),
        (LLAMA_PAGES | {"/metrics": 501}, "1 running, 2 slots free"),
        ({"/metrics": sleep_metrics("awake", "awake")}, "load not reported"),
        ({"/is_sleeping": {"is_sleeping": False}}, "load not reported"),
        ({"/is_sleeping": "<html>"}, "load not reported"),
        ({"/health": 404}, "load not reported"),
        ({"/metrics": "<html>a b c</html>", "/v1/status": {"resource": 1}}, "load not reported"),
        ({"/metrics": "vllm:num_requests_running NaN\n"}, "load not reported"),
    ],
)
def test_load_is_shown_where_it_is_reported(engine, probe_command, pages, load):
    engine.pages |= pages
    assert probe_command(engine.url, "--check") == (0, f"{engine.address}: ready, model 'small', {load}\n")
    assert engine.bodies == []


def test_mindie_reports_on_its_management_port(engine, peer, probe_command):
    peer.pages = {"/health": "", "/v1/status": {"resource": MINDIE_RESOURCE}}
    _, printed = probe_command(engine.url, "--check", "--status-url", peer.url)
    assert "6 running, 1 waiting, 193 slots free, 25% of the KV cache free" in printed


@pytest.mark.parametrize(
    ("pages", "cause"),
    [
        ({"/health": 503}, "HTTP 503: Not now"),
        ({"/v1/models": 401}, "HTTP 401"),
        ({"/v1/models": "<html>"}, "not an OpenAI-style reply"),
        ({"/v1/models": 404}, "it lists no model"),
        ({"/metrics": sleep_metrics("weights_offloaded")}, "it is asleep"),
        ({"/metrics": sleep_metrics("awake", "discard_all", "awake")}, "it is asleep"),
        ({"/is_sleeping": {"is_sleeping": True}}, "it is asleep"),
        ({"/metrics": sleep_metrics("awake"), "/is_sleeping": {"is_sleeping": True}}, "it is asleep"),
    ],
)
def test_an_engine_that_is_not_ready_is_left_out(engine, peer, probe_command, tmp_path, pages, cause):
    engine.pages |= pages
    status, printed = probe_command(engine.url, peer.url, "--requests", 1)
    assert (status, engine.bodies) == (1, [])
    assert f"{engine.address}: not ready: {cause}" in printed
    assert [step["address"] for step in written_steps(tmp_path)] == [peer.address]


def test_a_sleeping_engine_fails_the_check(engine, probe_command):
    engine.pages["/metrics"] = VLLM_METRICS + sleep_metrics("awake", "weights_offloaded")
    status, printed = probe_command(engine.url, "--check")
    assert status == 1
    assert printed.startswith(f"{engine.address}: not ready: it is asleep")


def test_a_named_model_needs_no_list(engine, probe_command):
    engine.pages = {}
    status, _ = probe_command(engine.address, "--model", "mine", "--requests", 1)
    assert (status, engine.bodies[0]["model"]) == (0, "mine")


def test_with_no_engine_ready_nothing_is_written(dead_address, probe_command, tmp_path):
    status, printed = probe_command(dead_address)
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert f"no engine is ready ({dead_address}: can't connect" in printed
