"""The ways of choosing a request's engine."""

from collections.abc import Callable, Sequence
from itertools import count

from rollscope._model.engine import Engine, Requests
from rollscope._model.recording import NONE

ROUTERS = ("recorded", "sticky", "round_robin", "least_loaded", "cache_aware")

Router = Callable[[int], int]  # from a request to its engine

# A cache-aware router leaves the engine that has the prefix if it has this much more load than another.
_IMBALANCE_RATIO, _IMBALANCE_REQUESTS = 1.5, 8


def router(name: str, engines: Sequence[Engine], requests: Requests, dealt: Sequence[int]) -> Router:
    """`dealt` has each request's engine, for the routers that don't look at the load."""
    turns = count()
    homes: dict[int, int] = {}  # by group

    def least_loaded(_: int) -> int:
        loads = [engine.load for engine in engines]
        return loads.index(min(loads))

    def cache_aware(request: int) -> int:
        parent, group = requests.parent[request], requests.group[request]
        home = homes.get(group, NONE) if parent == NONE else requests.engine[parent]
        idlest = least_loaded(request)
        load, least = engines[home].load, engines[idlest].load
        is_overloaded = load > _IMBALANCE_RATIO * least and load >= least + _IMBALANCE_REQUESTS
        homes[group] = idlest if home == NONE or is_overloaded else home
        return homes[group]

    routers: dict[str, Router] = {
        "round_robin": lambda _: next(turns) % len(engines),
        "least_loaded": least_loaded,
        "cache_aware": cache_aware,
    }
    return routers.get(name, dealt.__getitem__)
