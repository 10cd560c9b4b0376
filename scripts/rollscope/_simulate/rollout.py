"""The agent's side of one rollout, event by event. A subclass for each engine model adds the engines."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from rollscope._simulate.router import Loaded, Router
from rollscope._simulate.scenario import Scenario
from rollscope._simulate.truth import Request
from rollscope._simulate.workload import Plan, Step

# The scheduler's hooks stamp the finish of a one-token reply just before its first token.
_ONE_TOKEN_LEAD_US = 3
_BETWEEN_STARTS_US = 100


class Rollout(ABC):
    """Time is in integer microseconds since the epoch. A job is a trajectory, at its current step."""

    def __init__(self, scenario: Scenario, plans: list[Plan], engines: Sequence[Loaded]) -> None:
        self._scenario = scenario
        self._router = Router(scenario, engines, [plan.trajectory.prompt_group for plan in plans])
        self._addresses = scenario.addresses
        self._plans = plans
        self._current = [plan.steps[0] for plan in plans]
        self._unstarted = iter(range(len(plans)))
        self._latest_start_us = 0
        # A job waits for one event at most, so ties never reach the handler.
        self._events: list[tuple[int, int, Callable[[int, int], None]]] = []

    def play(self, start_us: int) -> None:
        """Fill in the ticks of every request."""
        for _ in self._plans[: self._scenario.concurrency]:
            self._start_next_trajectory(start_us)
        self._run()

    @abstractmethod
    def _run(self) -> None:
        """Go on until nothing is left to happen."""

    @abstractmethod
    def _enqueue(self, now_us: int, job: int) -> None:
        """Give the job's request to its engine, which calls `_finish` in the end."""

    def _handle_next_event(self) -> None:
        now_us, job, handle = heapq.heappop(self._events)
        handle(now_us, job)

    def _previous_request(self, job: int) -> Request | None:
        step = self._current[job].request.step
        return self._plans[job].steps[step - 1].request if step else None

    def _start_next_trajectory(self, now_us: int) -> None:
        if (job := next(self._unstarted, None)) is None:
            return
        step = self._current[job]
        start_us = now_us + step.agent_us
        if self._scenario.starts_in_order:
            start_us = self._latest_start_us = max(start_us, self._latest_start_us + _BETWEEN_STARTS_US)
        self._call(start_us, job, step)

    def _call(self, start_us: int, job: int, step: Step) -> None:
        self._current[job] = step
        route_us = start_us + step.router_us
        step.request.vllm_start_tick = start_us / 1e6
        step.request.route_tick = route_us / 1e6
        heapq.heappush(self._events, (route_us + step.send_us, job, self._arrive))

    def _arrive(self, now_us: int, job: int) -> None:
        step, before = self._current[job], self._previous_request(job)
        request = step.request
        request.engine = self._router.choose(job, step, before.engine if before else None)
        request.address = self._addresses[request.engine]
        request.add_tick = now_us / 1e6
        self._enqueue(now_us, job)

    def _finish(self, now_us: int, job: int) -> None:
        step = self._current[job]
        request = step.request
        if request.oddity == "unfinished":
            self._end_trajectory(now_us, job)
            return
        reply_us = now_us + step.reply_us
        env_start_us = reply_us + step.parse_us
        env_end_us = env_start_us + step.env_us
        request.finish_tick = (now_us - _ONE_TOKEN_LEAD_US * (request.output_len == 1)) / 1e6
        request.vllm_end_tick = reply_us / 1e6
        request.env_start_tick = env_start_us / 1e6
        request.env_end_tick = env_end_us / 1e6
        steps = self._plans[job].steps
        if request.step + 1 < len(steps):
            following = steps[request.step + 1]
            self._call(env_end_us + following.agent_us, job, following)
        else:
            heapq.heappush(self._events, (env_end_us, job, self._end_trajectory))

    def _end_trajectory(self, now_us: int, job: int) -> None:
        self._plans[job].trajectory.end_tick = now_us / 1e6
        self._start_next_trajectory(now_us)
