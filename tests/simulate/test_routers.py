"""The routers that remember earlier choices."""

from types import SimpleNamespace

import pytest

from rollscope._simulate import Scenario
from rollscope._simulate.router import Router

STEP = SimpleNamespace(must_switch=False)


def router(routing, loads, groups=(0, 0, 1)):
    engines = [SimpleNamespace(load=load) for load in loads]
    return Router(Scenario(routing=routing, engines=len(loads)), engines, groups)


def test_round_robin_ignores_load_and_history():
    turns = router("round_robin", [9, 0, 0])
    assert [turns.choose(0, STEP, previous=1) for _ in range(5)] == [0, 1, 2, 0, 1]


@pytest.mark.parametrize(("load", "least", "chosen"), [(7, 0, 0), (8, 0, 1), (30, 20, 0), (31, 20, 1)])
def test_cache_aware_stays_unless_overloaded_by_both_measures(load, least, chosen):
    assert router("cache_aware", [load, least]).choose(0, STEP, previous=0) == chosen


def test_cache_aware_sends_a_first_turn_after_its_group_or_else_to_the_least_loaded():
    follower = router("cache_aware", [3, 1, 2])
    assert follower.choose(0, STEP, previous=2) == 2
    assert follower.choose(1, STEP, previous=None) == 2
    assert follower.choose(2, STEP, previous=None) == 1
