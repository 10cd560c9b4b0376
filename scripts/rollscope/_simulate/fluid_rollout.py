"""A rollout on the default engines, which share their time evenly and have no steps."""

import heapq
import math

from rollscope._simulate.engine import Engine
from rollscope._simulate.rollout import Rollout
from rollscope._simulate.scenario import Scenario
from rollscope._simulate.workload import Plan


class FluidRollout(Rollout):
    def __init__(self, scenario: Scenario, number: int, plans: list[Plan]) -> None:
        self._engines = [Engine(scenario.slots, slowdown) for slowdown in scenario.slowdowns(number)]
        super().__init__(scenario, plans, self._engines)
        self._releases_us = [math.inf] * scenario.engines

    def _run(self) -> None:
        events, releases_us = self._events, self._releases_us
        while True:
            release_us = min(releases_us)
            if events and events[0][0] < release_us:
                self._handle_next_event()
            elif release_us < math.inf:
                self._release(int(release_us), releases_us.index(release_us))
            else:
                return

    def _enqueue(self, now_us: int, job: int) -> None:
        request, before = self._current[job].request, self._previous_request(job)
        if before and before.engine == request.engine and self._scenario.prefix_cache:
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
        is_aborted = request.oddity == "unfinished"
        if step.pause_us and request.output_len > 1 and not request.preempt_tick and not is_aborted:
            request.preempt_tick = now_us / 1e6
            heapq.heappush(self._events, (now_us + step.pause_us, job, self._return_from_pause))
        else:
            self._finish(now_us, job)
        self._fill_slot(now_us, index)
