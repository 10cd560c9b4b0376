"""String rollouts into a run, with training between them and perhaps a restart."""

from collections.abc import Iterator
from dataclasses import replace

from rollscope._simulate.fluid_rollout import FluidRollout
from rollscope._simulate.scenario import Scenario
from rollscope._simulate.stepwise.rollout import StepwiseRollout
from rollscope._simulate.truth import Iteration, Trajectory
from rollscope._simulate.workload import draw_workload

_FIRST_TICK = 1_765_339_200  # 2025-12-10 04:00:00 UTC
_TRAINING_S = (50, 60)
_RESTART_S = 300
_BEFORE_VALIDATION_S = 5


def simulate(scenario: Scenario) -> Iterator[Iteration]:
    """The truth of each iteration in turn. No file is written."""
    iteration = None
    for _ in range(scenario.iterations):
        iteration = iteration_after(scenario, iteration)
        yield iteration


def iteration_after(scenario: Scenario, previous: Iteration | None) -> Iteration:
    position = previous.position + 1 if previous else 0
    start = previous.end_tick + previous.training_s if previous else _FIRST_TICK
    number, attempt, launch = position + 1, 1, 0
    if scenario.restart_after is not None and position >= scenario.restart_after:
        number = scenario.restart_from + position - scenario.restart_after
        attempt, launch = 2 if number <= scenario.restart_after else 1, 1
        start += _RESTART_S * (position == scenario.restart_after)
    trajectories = _roll_out(scenario, "rollout", position, number, start)
    return Iteration(
        position=position,
        number=number,
        attempt=attempt,
        launch=launch,
        trajectories=trajectories,
        start_tick=min(trajectory.requests[0].vllm_start_tick for trajectory in trajectories),
        end_tick=max(trajectory.end_tick for trajectory in trajectories),
        training_s=round(scenario.stream("training", position).uniform(*_TRAINING_S), 6),
    )


def validation_after(scenario: Scenario, iteration: Iteration) -> list[Trajectory]:
    """A small, healthy pass of single steps, which fits into the training gap."""
    small = replace(
        scenario,
        trajectories=2 * scenario.engines,
        steps=1,
        faults={},
        capacity=None,
        concurrency=None,
        odd_rate=0,
    )
    start = iteration.end_tick + _BEFORE_VALIDATION_S
    return _roll_out(small, "validation", iteration.position, iteration.number, start)


def _roll_out(scenario: Scenario, purpose: str, position: int, number: int, start: float) -> list[Trajectory]:
    random = scenario.stream(purpose, position)
    plans = draw_workload(scenario, number, random)
    if scenario.engine_model == "stepwise":
        StepwiseRollout(scenario, number, plans, random).play(round(start * 1e6))
    else:
        FluidRollout(scenario, number, plans).play(round(start * 1e6))
    return [plan.trajectory for plan in plans]
