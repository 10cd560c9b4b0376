"""Play trajectories against the engines."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

import aiohttp

from rollscope.probe._completion import Response, complete
from rollscope.probe._sampling import Sampling, request_body
from rollscope.probe._server import Server
from rollscope.probe._status import EngineStatus
from rollscope.probe._steps_file import StepsFile
from rollscope.probe._workload import Step, Trajectory

_LAG_INTERVAL_S = 0.01


@dataclass
class Sender:
    session: aiohttp.ClientSession
    engines: Mapping[str, tuple[Server, EngineStatus]]
    sampling: Sampling
    timeout_s: float
    steps_file: StepsFile
    on_response: Callable[[Response], Awaitable[None]]
    longest_lag_s: float = 0  # how late this process has been in seeing an event

    async def play(self, iteration: int, trajectories: Sequence[Trajectory]) -> None:
        """Play them all at once. If one raises, the rest are recorded as interrupted."""
        watch = asyncio.create_task(self._watch_lag())
        try:
            async with asyncio.TaskGroup() as tasks:
                for trajectory in trajectories:
                    tasks.create_task(self._play_trajectory(iteration, trajectory))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            watch.cancel()

    async def _play_trajectory(self, iteration: int, trajectory: Trajectory) -> None:
        place = {"iteration": iteration, "app_id": trajectory.app_id, "prompt_group": trajectory.prompt_group}
        reply = None
        for number, step in enumerate(trajectory.steps):
            await asyncio.sleep(step.pause_s)
            response = await self._play_step(step, reply, {**place, "step": number})
            reply = response.token_ids
            await self.on_response(response)

    async def _play_step(self, step: Step, reply: list[int] | None, fields: dict[str, object]) -> Response:
        server, status = self.engines[step.address]
        body = request_body(status, step, step.prompt(reply), self.sampling)
        response = Response(request_id=f"probe-{uuid.uuid4().hex}", address=step.address)
        try:
            await complete(self.session, server, body, self.timeout_s, response)
            if step.tool_s is not None:
                began = time.time()
                await asyncio.sleep(step.tool_s)
                fields |= {"tool": step.tool, "env_start_tick": began, "env_end_tick": time.time()}
        finally:
            self.steps_file.add(response, fields)
        return response

    async def _watch_lag(self) -> None:
        while True:
            due = time.monotonic() + _LAG_INTERVAL_S
            await asyncio.sleep(_LAG_INTERVAL_S)
            self.longest_lag_s = max(self.longest_lag_s, time.monotonic() - due)
