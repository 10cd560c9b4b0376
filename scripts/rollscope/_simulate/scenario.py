"""What happens in a simulated run, whichever files record it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from rollscope._base.errors import RollscopeError
from rollscope._simulate.choices import check_choices
from rollscope._simulate.dataset import prompt_text
from rollscope._simulate.faults import check_fault

TOOLS = ("search", "python", "browser", "calculator")

_ENGINE_FAULTS = ("slow_engine", "load_imbalance", "clock_skew")
_ENGINES_PER_HOST = 4
_RANGES = {
    "seed": (0, math.inf),
    "iterations": (1, math.inf),
    "trajectories": (1, math.inf),
    "engines": (1, 512),
    "steps": (1, 1000),
    "group_size": (1, math.inf),
    "prompts": (1, math.inf),
    "capacity": (1, math.inf),
    "regression_from": (1, math.inf),
    "odd_rate": (0, 1),
    "restart_after": (1, math.inf),
    "restart_from": (1, math.inf),
    "env_cap_s": (0, 86_400),
}


@dataclass(frozen=True, kw_only=True)
class Scenario:
    seed: int = 0
    iterations: int = 8
    trajectories: int = 64
    engines: int = 8
    steps: int = 10  # the mean of a trajectory
    group_size: int = 8
    prompts: int | None = None  # in the data set; by default an epoch is two iterations
    capacity: int | None = None  # by default twice an engine's share of the trajectories
    routing: Literal["sticky", "random", "least_loaded"] = "sticky"
    app_ids: Literal["uuid", "integer"] = "uuid"
    faults: Mapping[str, float] = field(default_factory=dict)
    regression_from: int = 5
    regression_phase: Literal["decode", "env", "outputs"] = "decode"
    odd_rate: float = 0
    restart_after: int | None = None
    restart_from: int = 1
    no_queue: bool = False
    no_env: bool = False
    env_cap_s: float | None = None

    def __post_init__(self) -> None:
        check_choices(self)
        for name, (lowest, highest) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not lowest <= value <= highest:
                allowed = f"at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
                raise RollscopeError(f"{name} must be {allowed}, not {value}")
        for name, strength in self.faults.items():
            check_fault(name, strength)
        if self.faults.get("load_imbalance", 1) > self.engines:
            raise RollscopeError(f"the strength of load_imbalance cannot exceed the {self.engines} engine(s)")
        if "cache_miss_on_switch" in self.faults and self.engines == 1:
            raise RollscopeError("cache_miss_on_switch needs at least 2 engines")
        if "queue_bound" in self.faults and self.capacity is not None:
            raise RollscopeError("queue_bound sets the capacity; give only one of the two")
        if self.restart_after is not None and self.restart_from > self.restart_after + 1:
            raise RollscopeError("restart_from cannot skip iterations: make it at most restart_after + 1")

    @property
    def groups(self) -> int:
        """Prompt groups in an iteration."""
        return math.ceil(self.trajectories / self.group_size)

    @property
    def dataset_size(self) -> int:
        return self.prompts or 2 * self.groups

    @property
    def slots(self) -> int:
        """How many requests an engine runs at once."""
        share = self.trajectories / self.engines
        if self.no_queue:
            return self.trajectories
        if "queue_bound" in self.faults:
            return max(1, round(share / self.faults["queue_bound"]))
        return self.capacity or math.ceil(2 * share)

    @property
    def addresses(self) -> list[str]:
        places = (divmod(engine, _ENGINES_PER_HOST) for engine in range(self.engines))
        return [f"192.0.2.{11 + host}:{8000 + rank}-{rank}" for host, rank in places]

    @property
    def costly_prompt(self) -> int:
        return self.seed % self.dataset_size

    @property
    def slow_tool(self) -> int:
        return self.seed % len(TOOLS)

    def engine_with(self, fault: str) -> int | None:
        """The seed picks the engine, and a different one for each fault while there are enough."""
        if fault not in self.faults or fault not in _ENGINE_FAULTS:
            return None
        return (self.seed + _ENGINE_FAULTS.index(fault)) % self.engines

    def subject(self, fault: str) -> str | None:
        """The address, tool, prompt text or phase that a planted fault singles out."""
        if fault not in self.faults:
            return None
        if (engine := self.engine_with(fault)) is not None:
            return self.addresses[engine]
        return {
            "slow_tool": TOOLS[self.slow_tool],
            "costly_prompt": prompt_text(self.costly_prompt),
            "regression": self.regression_phase,
        }.get(fault)

    def clock_offset_s(self, engine: int) -> float:
        return self.faults["clock_skew"] if engine == self.engine_with("clock_skew") else 0

    def regression(self, phase: str, iteration: int) -> float:
        """How many times longer `phase` takes in that iteration."""
        has_regressed = phase == self.regression_phase and iteration >= self.regression_from
        return self.faults.get("regression", 1) if has_regressed else 1
