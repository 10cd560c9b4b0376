"""Play one rollout, event by event, and fill in the ticks of its requests."""

import heapq
import math
from collections.abc import Callable

from rollscope._simulate.engine import Engine
from rollscope._simulate.router import Router
from rollscope._simulate.scenario import Scenario
from rollscope._simulate.workload import Plan, Step

# The scheduler's hooks stamp the finish of a one-token reply just before its first token.
_ONE_TOKEN_LEAD_US = 3


class Rollout:
    """Time is in integer microseconds since the epoch. A job is a trajectory, at its current step."""

    def __init__(self, scenario: Scenario, number: int, plans: list[Plan]) -> None:
        slow_engine = scenario.engine_with("slow_engine")
        slowdowns = [scenario.regression("decode", number)] * scenario.engines
        if slow_engine is not None:
            slowdowns[slow_engine] *= scenario.faults["slow_engine"]
        self._engines = [Engine(scenario.slots, slowdown) for slowdown in slowdowns]
        self._router = Router(scenario, self._engines)
        self._addresses = scenario.addresses
        self._plans = plans
        self._current = [plan.steps[0] for plan in plans]
        self._releases_us = [math.inf] * scenario.engines
        # A job waits for one event at most, so ties never reach the handler.
        self._events: list[tuple[int, int, Callable[[int, int], None]]] = []

    def play(self, start_us: int) -> None:
        events, releases_us = self._events, self._releases_us
        for job, step in enumerate(self._current):
            self._call(start_us, job, step)
        while True:
            release_us = min(releases_us)
            if events and events[0][0] < release_us:
                now_us, job, handle = heapq.heappop(events)
                handle(now_us, job)
            elif release_us < math.inf:
                self._release(int(release_us), releases_us.index(release_us))
            else:
                return

    def _call(self, now_us: int, job: int, step: Step) -> None:
        self._current[job] = step
        start_us = now_us + step.agent_us
        route_us = start_us + step.router_us
        step.request.vllm_start_tick = start_us / 1e6
        step.request.route_tick = route_us / 1e6
        heapq.heappush(self._events, (route_us + step.send_us, job, self._arrive))

    def _arrive(self, now_us: int, job: int) -> None:
        step = self._current[job]
        request = step.request
        before = self._plans[job].steps[request.step - 1].request if request.step else None
        request.engine = self._router.choose(job, step, before.engine if before else None)
        request.address = self._addresses[request.engine]
        request.add_tick = now_us / 1e6
        if before and before.engine == request.engine:
            request.cached_len = before.prompt_len + before.output_len
        self._engines[request.engine].queue.append(job)
        self._fill_slot(now_us, request.engine)

    def _return_from_pause(self, now_us: int, job: int) -> None:
        engine = self._current[job].request.engine
        self._engines[engine].queue.appendleft(job)
        self._fill_slot(now_us, engine)

    def _fill_slot(self, now_us: int, index: int) -> None:
        engine = self._engines[index]
        job = engine.admit(now_us)
        if job is not None:
            step = self._current[job]
            request = step.request
            schedule_us = now_us + step.admit_us
            if request.preempt_tick:
                request.resume_tick = schedule_us / 1e6
                uncached = request.prompt_len + request.output_len // 2
            else:
                request.schedule_tick = schedule_us / 1e6
                uncached = request.prompt_len - request.cached_len
            done_us = schedule_us + round(engine.prefill_us(uncached) * step.noise)
            heapq.heappush(self._events, (done_us, job, self._start_decode))
        self._releases_us[index] = engine.next_release_us(now_us)

    def _start_decode(self, now_us: int, job: int) -> None:
        step = self._current[job]
        request = step.request
        if not request.resume_tick:
            request.prefill_done_tick = now_us / 1e6
        tokens = (request.output_len - 1) * step.noise
        stops_halfway = step.pause_us or request.oddity == "unfinished"
        engine = self._engines[request.engine]
        engine.start_decode(now_us, job, tokens / 2 if stops_halfway else tokens)
        self._releases_us[request.engine] = engine.next_release_us(now_us)

    def _release(self, now_us: int, index: int) -> None:
        job = self._engines[index].release(now_us)
        step = self._current[job]
        request = step.request
        if request.oddity == "unfinished":
            self._plans[job].trajectory.end_tick = now_us / 1e6
        elif step.pause_us and request.output_len > 1 and not request.preempt_tick:
            request.preempt_tick = now_us / 1e6
            heapq.heappush(self._events, (now_us + step.pause_us, job, self._return_from_pause))
        else:
            self._finish(now_us, job, step)
        self._fill_slot(now_us, index)

    def _finish(self, now_us: int, job: int, step: Step) -> None:
        request = step.request
        reply_us = now_us + step.reply_us
        env_start_us = reply_us + step.parse_us
        env_end_us = env_start_us + step.env_us
        request.finish_tick = (now_us - _ONE_TOKEN_LEAD_US * (request.output_len == 1)) / 1e6
        request.vllm_end_tick = reply_us / 1e6
        request.env_start_tick = env_start_us / 1e6
        request.env_end_tick = env_end_us / 1e6
        trajectory, steps = self._plans[job]
        if request.step + 1 < len(steps):
            self._call(env_end_us, job, steps[request.step + 1])
        else:
            trajectory.end_tick = request.env_end_tick
