"""Failures are recorded, and the rest goes on."""

import signal
import subprocess
import sys

import pytest

from support.pipeline import analyse
from support.written_steps import written_steps


@pytest.mark.parametrize(
    ("fault", "error", "had_a_token"),
    [
        ("refuse", "HTTP 429: Too many requests for None", False),
        ("not_stream", "the server did not stream its reply", False),
        ("cut", "the connection was cut", True),
        ("end_early", "the stream ended before the reply did", True),
        ("fail_in_stream", "error in the stream: engine died", True),
        ("abort", "the server gave up: abort", True),
        ("garble", "not an OpenAI-style reply", True),
        ("hang", "timed out after 1 s", True),
    ],
)
def test_a_failure_is_recorded_and_the_rest_goes_on(
    engine, probe_command, tmp_path, fault, error, had_a_token
):
    options = f"--prompt {fault} --prompt fine --requests 2 --concurrency 1 --max-tokens 2 --timeout 1"
    status, printed = probe_command(engine.url, *options.split())

    failed, fine = written_steps(tmp_path)
    assert failed["error"].startswith(error)
    assert failed["add_tick"] <= failed["vllm_end_tick"]
    assert ("prefill_done_tick" in failed) == had_a_token
    assert failed.keys().isdisjoint({"finish_tick", "output_len"})
    assert (fine.get("error"), fine["output_len"]) == (None, 2)
    assert status == 0
    assert f"1 failed: {error}" in printed


def test_a_probe_with_failures_is_analysed(engine, probe_command, tmp_path):
    engine.token_s, engine.last_event = 0.01, {"metrics": {"queue_time_ms": 4}}
    options = (
        "--prompt fine --prompt cut --prompt refuse --requests 3 --concurrency 1 --max-tokens 3 --repeat 2"
    )
    probe_command(engine.url, *options.split())
    result = analyse(tmp_path)

    requests = result.requests.sort_values(["iteration", "step"])
    assert list(requests["iteration"]) == [1, 1, 1, 2, 2, 2]
    assert list(requests["status"]) == ["ok", "unfinished", "unfinished"] * 2
    assert list(requests["queue_ms"].dropna()) == pytest.approx([4, 4], abs=0.001)
    assert result.summary["problems"]["failed_call"] == 4
    assert "seen from the client" in result.printed


def test_an_engine_that_answers_nothing_fails_the_command(engine, probe_command):
    status, printed = probe_command(engine.url, "--prompt", "refuse", "--requests", 2)
    assert status == 1
    assert "0 of 2 answered" in printed


def test_ctrl_c_keeps_what_was_measured(engine, tmp_path):
    options = "--prompt fine --prompt hang --requests 9 --concurrency 1 --max-tokens 2"
    command = [sys.executable, "-m", "rollscope", "probe", engine.url, "-o", tmp_path, *options.split()]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    ) as process:
        engine.is_hanging.wait(60)
        process.send_signal(signal.SIGINT)
        printed, _ = process.communicate(timeout=60)

    assert process.returncode == 130
    assert "What was measured is kept" in printed
    assert "Traceback" not in printed
    assert [step.get("error") for step in written_steps(tmp_path)] == [None, "interrupted"]


def test_an_earlier_probe_is_not_overwritten(engine, probe_command, tmp_path):
    probe_command(engine.url, "--requests", 1)
    status, printed = probe_command(engine.url, "--requests", 2)
    assert status == 1
    assert "a run directory of its own" in printed
    assert len(written_steps(tmp_path)) == len(engine.bodies) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--concurrency 0", "must be at least 1"),
        ("--repeat 0", "must be at least 1"),
        ("--timeout 0", "positive number"),
        ("--prompt-ids 1,-2", "prompt 1 is neither text nor a list of token ids"),
        ("--ca-file missing.pem", "can't load missing.pem"),
        ("{url}/v1", "is named twice"),
        ("--status-url {url} --status-url {url}", "one status URL for each server"),
    ],
)
def test_bad_options_are_refused_before_sending(engine, probe_command, options, cause):
    status, printed = probe_command(engine.url, *options.format(url=engine.url).split())
    assert (status, engine.headers) == (1, [])
    assert cause in printed


def test_there_is_no_default_address(probe_command, capsys):
    with pytest.raises(SystemExit):
        probe_command()
    assert "required: URL" in capsys.readouterr().err


def test_start_up_does_not_import_the_http_client():
    code = "import sys, rollscope, rollscope._cli.main; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"aiohttp", "prometheus_client", "rollscope.probe"}.isdisjoint(imported)
