"""Choose the engine for each step."""

from collections.abc import Sequence

from rollscope._simulate.engine import Engine
from rollscope._simulate.scenario import Scenario
from rollscope._simulate.workload import Step


class Router:
    def __init__(self, scenario: Scenario, engines: Sequence[Engine]) -> None:
        self._policy = scenario.routing
        self._engines = engines
        self._favourite = scenario.engine_with("load_imbalance")
        everyone = range(scenario.engines)
        self._peers = [engine for engine in everyone if engine != self._favourite] or list(everyone)
        self._homes = self._deal(scenario)

    def choose(self, job: int, step: Step, previous: int | None) -> int:
        home = self._homes[job]
        if home == self._favourite:
            return home
        if step.must_switch and previous is not None:
            return self._least_loaded([peer for peer in self._peers if peer != previous] or self._peers)
        if self._policy == "sticky":
            return home if previous is None else previous
        if self._policy == "random":
            return self._peers[int(step.routing_luck * len(self._peers))]
        return self._least_loaded(self._peers)

    def _least_loaded(self, candidates: list[int]) -> int:
        return min(candidates, key=lambda engine: self._engines[engine].load)

    def _deal(self, scenario: Scenario) -> list[int]:
        """Deal the trajectories in turn, with the favourite's share spread evenly among them."""
        share = scenario.faults.get("load_imbalance", 0) / scenario.engines
        homes = []
        dealt = 0
        for job in range(scenario.trajectories):
            if self._favourite is not None and int((job + 1) * share) > int(job * share):
                homes.append(self._favourite)
            else:
                homes.append(self._peers[dealt % len(self._peers)])
                dealt += 1
        return homes
