"""Credentials reach the named server and nothing else."""

import base64
import ssl
import subprocess

import pytest

from support.components import program
from support.fake_engine import FakeEngine
from support.written_steps import written_steps

SECRET = "s3cret-value"


def everything_written(run_dir):
    return "".join(file.read_text() for file in run_dir.iterdir())


def test_the_key_is_sent_and_never_written_even_if_the_server_repeats_it(
    engine, probe_command, tmp_path, monkeypatch
):
    monkeypatch.setenv("MY_KEY", f"{SECRET}\n")
    options = ("--api-key-env", "MY_KEY", "--extra", f'{{"user": "{SECRET}"}}')
    _, printed = probe_command(engine.url, "--prompt", "refuse", "--requests", 1, *options)
    assert {headers["Authorization"] for headers in engine.headers} == {f"Bearer {SECRET}"}
    assert written_steps(tmp_path)[0]["error"] == "HTTP 429: Too many requests for Bearer ***"
    assert SECRET not in printed + everything_written(tmp_path)


def test_a_key_meant_for_another_service_is_not_sent(engine, probe_command, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    probe_command(engine.url, "--check")
    assert {headers.get("Authorization") for headers in engine.headers} == {None}


def test_a_key_that_is_no_header_value_is_refused_unseen(engine, probe_command, monkeypatch):
    monkeypatch.setenv("ROLLSCOPE_API_KEY", f"{SECRET}\nmore")
    status, printed = probe_command(engine.url)
    assert (status, engine.headers) == (1, [])
    assert SECRET not in printed


def test_credentials_in_a_url_are_sent_and_never_written(engine, dead_address, probe_command, tmp_path):
    urls = [f"http://me:{SECRET}@{address}" for address in (engine.address, dead_address)]
    _, printed = probe_command(*urls, "--prompt", "refuse", "--requests", 1)
    token = base64.b64encode(f"me:{SECRET}".encode()).decode()
    assert engine.headers[-1]["Authorization"] == f"Basic {token}"
    assert written_steps(tmp_path)[0]["address"] == engine.address
    for secret in (SECRET, token):
        assert secret not in printed + everything_written(tmp_path)


@pytest.mark.parametrize(
    "url",
    [
        "ftp://me:{secret}@{address}",
        "http://{address}/?key={secret}",
        "http://{address}/{secret}@x",
        "http://",
    ],
)
def test_a_bad_url_is_refused_without_being_shown(engine, probe_command, url):
    status, printed = probe_command(url.format(secret=SECRET, address=engine.address))
    assert (status, engine.headers) == (1, [])
    assert "URL 1 is not of the form" in printed
    assert SECRET not in printed


def test_a_redirect_is_not_followed(engine, peer, probe_command, tmp_path):
    engine.redirect_to = peer.url
    probe_command(engine.url, "--prompt", "redirect", "--requests", 1)
    assert peer.headers == []
    assert written_steps(tmp_path)[0]["error"].startswith("HTTP 307: a redirect")


def test_proxy_variables_are_ignored(engine, peer, probe_command, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, peer.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    status, _ = probe_command(engine.url, "--requests", 1)
    assert (status, peer.headers, len(engine.bodies)) == (0, [], 1)


def test_certificates_are_checked_both_ways(probe_command, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *options.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED

    with FakeEngine(tls) as engine:
        assert "certificate verify failed" in probe_command(engine.url, "--check")[1]
        trusting = (engine.url, "--requests", 1, "--ca-file", certificate)
        assert probe_command(*trusting)[0] == 1
        assert probe_command(*trusting, "--client-cert", certificate, "--client-key", key)[0] == 0
