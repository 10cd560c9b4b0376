"""The true answer to each question that `rollscope whatif` takes, from a re-run on stepwise engines."""

import math
from dataclasses import replace

from rollscope._simulate import simulate
from rollscope._simulate.stepwise.rollout import StepwiseRollout
from rollscope._simulate.workload import draw_workload

_TIMED_TRAJECTORIES = 768


def true_s(scenario, name, value):
    """How long the one iteration of `scenario` takes under `NAME=VALUE`."""
    if name == "barrier":
        return steady_lap_s(scenario)
    if name == "keep_groups":
        return first_groups_s(scenario, value)
    (iteration,) = simulate(changed(scenario, name, value))
    return iteration.duration_s


def changed(scenario, name, value):
    if name == "tool_scale":
        value *= scenario.tool_scale
    field = {"max_num_seqs": "capacity", "router": "routing"}.get(name, name)
    value = {"on": True, "off": False, "none": None}.get(value, value)
    # Slots that were left to their default would follow the number of engines.
    return replace(scenario, **{"capacity": scenario.slots, field: value})


def first_groups_s(scenario, share):
    (iteration,) = simulate(scenario)
    by_end = sorted(iteration.trajectories, key=lambda trajectory: trajectory.end_tick)
    ends = sorted({trajectory.prompt_group: trajectory.end_tick for trajectory in by_end}.values())
    return ends[math.ceil(round(share * len(ends), 9)) - 1] - iteration.start_tick


def steady_lap_s(scenario, timed_trajectories=_TIMED_TRAJECTORIES):
    """The time per rollout's worth of trajectories, when each that ends is replaced at once."""
    size, plans = scenario.trajectories, []
    timed_laps = math.ceil(timed_trajectories / size)
    warm_up_laps = math.ceil(timed_laps / 2)
    # One more lap keeps the engines full to the end of those that are timed.
    for lap in range(warm_up_laps + timed_laps + 1):
        for plan in draw_workload(scenario, 1, scenario.stream("rollout", 0)):
            plan.trajectory.prompt_group += lap * scenario.groups
            plans.append(plan)
    capped = replace(scenario, concurrency=min(size, scenario.concurrency or size))
    StepwiseRollout(capped, 1, plans, scenario.stream("laps", 0)).play(0)
    ends = sorted(plan.trajectory.end_tick for plan in plans)
    return (ends[(warm_up_laps + timed_laps) * size - 1] - ends[warm_up_laps * size - 1]) / timed_laps
