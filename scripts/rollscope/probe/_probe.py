"""Check the engines, send a workload to them, and write the run directory."""

import asyncio
import os
import ssl
from collections.abc import Callable, Sequence
from pathlib import Path

from rollscope._base.atomic import write_json
from rollscope._base.errors import RollscopeError
from rollscope.probe._completion import Response
from rollscope.probe._http import open_session
from rollscope.probe._replay import Replay
from rollscope.probe._sampling import Sampling
from rollscope.probe._sender import Outcome, Sender
from rollscope.probe._server import Server
from rollscope.probe._status import EngineStatus, StatusCheck
from rollscope.probe._workload import Prompts

_CHECK_TIMEOUT_S = 10


class Probe:
    """The servers at `urls`. `status_urls`, one for each, say where health and load are, if elsewhere."""

    def __init__(
        self,
        urls: Sequence[str],
        *,
        model: str | None = None,
        status_urls: Sequence[str] = (),
        api_key_env: str = "ROLLSCOPE_API_KEY",
        timeout_s: float = 600,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        if isinstance(urls, str) or not urls:
            raise RollscopeError("name the servers in a list of at least one URL")
        if status_urls and len(status_urls) != len(urls):
            raise RollscopeError("give one status URL for each server, in the same order, or none")
        if not 0 < timeout_s < float("inf"):
            raise RollscopeError("the time-out must be a positive number of seconds")
        key = os.environ.get(api_key_env, "").strip()
        self._servers = [Server.parse(url, key, f"URL {n}") for n, url in enumerate(urls, 1)]
        self._management = [Server.parse(url, key, f"status URL {n}") for n, url in enumerate(status_urls, 1)]
        addresses = [server.address for server in self._servers]
        if twice := next((address for address in addresses if addresses.count(address) > 1), None):
            raise RollscopeError(f"{twice} is named twice")
        self._model, self._timeout_s, self._tls = model, timeout_s, tls

    async def check(self) -> list[EngineStatus]:
        """Ask each engine whether it is ready and how busy it is. Nothing is generated."""
        async with open_session(self._tls, min(self._timeout_s, _CHECK_TIMEOUT_S)) as session:
            pairs = zip(self._servers, self._management or self._servers, strict=True)
            checks = (StatusCheck(session, *pair).run(self._model) for pair in pairs)
            return await asyncio.gather(*checks)

    async def run(
        self,
        workload: Prompts | Replay,
        run_dir: str | os.PathLike[str],
        *,
        sampling: Sampling | None = None,
        repeat: int = 1,
        on_status: Callable[[list[EngineStatus]], object] | None = None,
        on_response: Callable[[Response], object] | None = None,
    ) -> Outcome:
        """Check the engines, then send the workload to the ready ones `repeat` times, an iteration each.

        `on_response` may be async. It is called as each step ends, failed ones too, and holds up its
        trajectory meanwhile. Cancelling this keeps what was measured.
        """
        if repeat < 1:
            raise RollscopeError("repeat must be at least 1")
        run_dir, sampling = Path(run_dir), sampling or Sampling()
        if earlier := next(run_dir.glob("steps*.jsonl"), None):
            raise RollscopeError(f"{earlier} exists: give each probe a run directory of its own")
        outcome = Outcome(await self.check())
        if on_status:
            on_status(outcome.engines)
        engines = self._ready(outcome.engines, need_all=isinstance(workload, Replay))

        settings = {
            "workload": str(workload),
            "sampling": {**vars(sampling), "extra": sorted(sampling.extra)},  # their values may be secret
            "engines": outcome.engines,
        }
        write_json(run_dir / "probe.json", settings, indent=2)
        # Each line is written whole as its step ends, so that an interrupted probe keeps what it measured.
        with (run_dir / "steps.jsonl").open("x", encoding="utf-8", buffering=1) as steps_file:
            async with open_session(self._tls, self._timeout_s) as session:
                sender = Sender(session, engines, sampling, steps_file, outcome, on_response)
                for iteration in range(workload.first_iteration, workload.first_iteration + repeat):
                    await sender.play(iteration, workload._trajectories(list(engines)))
        return outcome

    def _ready(self, statuses: list[EngineStatus], need_all: bool) -> dict[str, tuple[Server, EngineStatus]]:
        pairs = zip(self._servers, statuses, strict=True)
        ready = {status.address: (server, status) for server, status in pairs if status.ready}
        reasons = "; ".join(f"{status.address}: {status.error}" for status in statuses if not status.ready)
        if not ready:
            raise RollscopeError(f"no engine is ready ({reasons})")
        if need_all and reasons:
            raise RollscopeError(f"a replay needs every engine, or the others get its load ({reasons})")
        return ready
