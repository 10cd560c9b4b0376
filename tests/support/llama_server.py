"""A real llama.cpp server on loopback. `.ci/install-llama` installs it."""

import asyncio
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

from rollscope.probe import Probe
from support.components import path_from

SLOTS = 2
_START_TIMEOUT_S = 120


@dataclass
class LlamaServer:
    address: str
    process: subprocess.Popen

    @property
    def url(self):
        return f"http://{self.address}"

    @contextmanager
    def slowed(self):
        """Stop it for 60 ms in every 80. Unlike a low priority, this slows it on an idle machine too."""
        done = threading.Event()

        def stop_and_go():
            while not done.wait(0.02):
                self.process.send_signal(signal.SIGSTOP)
                time.sleep(0.06)
                self.process.send_signal(signal.SIGCONT)

        thread = threading.Thread(target=stop_and_go)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


@contextmanager
def llama_server(log, slots=SLOTS):
    program = path_from("ROLLSCOPE_LLAMA_SERVER", "llama-server: see .ci/install-llama")
    model = path_from("ROLLSCOPE_LLAMA_MODEL", "a GGUF model: see .ci/install-llama")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = (
        f"--host 127.0.0.1 --port {port} --threads 1 --parallel {slots} --ctx-size {512 * slots} --metrics"
    )
    with log.open("wb") as output:
        process = subprocess.Popen(
            [program, "--model", model, *options.split()], stdout=output, stderr=output
        )
    try:
        server = LlamaServer(f"127.0.0.1:{port}", process)
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not asyncio.run(Probe([server.url]).check())[0].ready:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield server
    finally:
        process.kill()
        process.wait()
