import socket

import pytest

from rollscope._cli.main import main
from support.fake_engine import FakeEngine


@pytest.fixture(autouse=True)
def no_api_key(monkeypatch):
    monkeypatch.delenv("ROLLSCOPE_API_KEY", raising=False)


@pytest.fixture
def engine():
    with FakeEngine() as engine:
        yield engine


@pytest.fixture
def peer():
    with FakeEngine() as engine:
        yield engine


@pytest.fixture
def dead_address():
    """A port that we hold, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def probe_command(tmp_path, capsys):
    """Run `rollscope probe` into tmp_path, for its exit status and all that it printed."""

    def run(*arguments):
        status = main(["probe", "-o", str(tmp_path), *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run
