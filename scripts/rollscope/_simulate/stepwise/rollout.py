"""A rollout on engines that work step by step."""

import heapq

from numpy.random import Generator

from rollscope._simulate.rollout import Rollout
from rollscope._simulate.scenario import Scenario
from rollscope._simulate.stepwise.kv_cache import KvCache, name_blocks
from rollscope._simulate.stepwise.scheduler import Generation, Scheduler
from rollscope._simulate.stepwise.step_cost import step_us
from rollscope._simulate.workload import Plan

_STEP_NOISE = 0.03


class StepwiseRollout(Rollout):
    """Among the events, engine e has the number ~e, which no job has."""

    def __init__(self, scenario: Scenario, number: int, plans: list[Plan], random: Generator) -> None:
        self._engines = [
            Scheduler(
                scenario.slots, scenario.token_budget, KvCache(scenario.kv_tokens, scenario.prefix_cache)
            )
            for _ in range(scenario.engines)
        ]
        super().__init__(scenario, plans, self._engines)
        self._slowdowns = scenario.slowdowns(number)
        self._random = random

    def _run(self) -> None:
        while self._events:
            self._handle_next_event()

    def _enqueue(self, now_us: int, job: int) -> None:
        step, trajectory = self._current[job], self._plans[job].trajectory
        request = step.request
        engine = self._engines[request.engine]
        if not engine.load:
            heapq.heappush(self._events, (now_us + step.admit_us, ~request.engine, self._between_steps))
        written = max(1, request.output_len // 2) if request.oddity == "unfinished" else request.output_len
        final = request.prompt_len + written
        group_tokens = trajectory.requests[0].prompt_len if self._scenario.prefix_cache else 0
        # The last token of a reply is never fed back, so it takes no memory.
        blocks = name_blocks(final - 1, job, trajectory.prompt_group, group_tokens)
        engine.add(Generation(job, request, blocks, known=request.prompt_len, final=final))

    def _between_steps(self, now_us: int, number: int) -> None:
        engine, tick = self._engines[~number], now_us / 1e6
        for job in engine.end_step(tick):
            self._finish(now_us, job)
        if engine.load:
            factor = self._slowdowns[~number] * self._random.lognormal(0, _STEP_NOISE)
            end_us = now_us + round(step_us(*engine.start_step(tick)) * factor)
            heapq.heappush(self._events, (end_us, number, self._between_steps))
