"""The replay alone, on workloads whose times can be worked out by hand."""

import math

import numpy as np
import pytest
from pytest import approx

from rollscope._model.changes import Setup
from rollscope._model.endings import play
from rollscope._model.fleet import Fleet, Limits, StepCost
from rollscope._model.replay import replay
from rollscope._model.workload import Workload, with_replies_cut

A_SECOND_A_STEP = StepCost(1, 0, 0, 0, 0)
AND_PER_PREFILL_TOKEN = StepCost(1, 0, 0, 0.01, 0)


def turn(prompt=100, output=5, gap=0.0, engine=0, reusable=0, shared=0):
    return locals()


def workload(*chains, groups=None, **others):
    """Each chain is a list of turns, and each turn follows the one before."""
    turns = [each for chain in chains for each in chain]
    first = np.cumsum([0, *map(len, chains)])[:-1]
    parent = np.arange(len(turns)) - 1
    parent[first] = -1
    columns = {name: np.array([each[name] for each in turns]) for name in turn()}
    return Workload(
        chain=np.repeat(range(len(chains)), [len(chain) for chain in chains]),
        parent=parent,
        gap_s=columns.pop("gap"),
        start_s=np.zeros(len(chains)),
        tail_s=np.zeros(len(chains)),
        group=np.array(groups or range(len(chains))),
        common=0,
        **columns,
        **others,
    )


def fleet(cost=A_SECOND_A_STEP, slowdowns=(1,), **limits):
    return Fleet(cost, slowdowns, 0, Limits(**limits))


def test_a_run_of_steps_takes_what_its_steps_take_one_by_one():
    cost = StepCost(0.02, 0.003, 1e-5, 1e-4, 1e-7)
    outcome = replay(workload([turn(300, 40)], [turn(500, 90)]), fleet(cost))

    now_s = 0.02 + 1e-4 * 800 + 1e-7 * (300**2 + 500**2) / 2
    assert outcome.first_token_s == approx([now_s, now_s])
    finishes_s = []
    for made in range(1, 90):
        contexts = [prompt + made for prompt, output in ((300, 40), (500, 90)) if made < output]
        now_s += 0.02 + 0.003 * len(contexts) + 1e-5 * sum(contexts)
        finishes_s += [now_s] * (made in (39, 89))
    assert outcome.finish_s == approx(finishes_s)


def test_an_arrival_waits_for_the_step_under_way_and_its_prefill_stalls_the_batch():
    outcome = replay(workload([turn(100, 10)], [turn(300, 1, gap=4.5)]), fleet(AND_PER_PREFILL_TOKEN))
    assert outcome.first_token_s == approx([2, 5 + 4])
    assert outcome.finish_s == approx([2 + 9 + 3, 9])


def test_a_token_budget_cuts_a_prefill_into_steps_beside_the_decodes():
    outcome = replay(workload([turn(10, 50)], [turn(100, 1, gap=0.5)]), fleet(max_num_batched_tokens=26))
    assert outcome.finish_s == approx([50, 1 + 100 / 25])


def test_a_request_queues_for_a_slot():
    assert replay(workload([turn()], [turn()], [turn()]), fleet(max_num_seqs=2)).finish_s == approx(
        [5, 5, 10]
    )


def test_a_full_kv_cache_preempts_the_newest_request_which_is_prefilled_again():
    limited = fleet(kv_tokens=2 * (100 + 8 + 10), prefix_cache=False)
    outcome = replay(workload([turn(100, 30)], [turn(100, 30)]), limited)
    assert outcome.finish_s == approx([30, 30 + 20])
    assert outcome.engines[0].recomputed_tokens == 110


@pytest.mark.parametrize(
    ("second_engine", "limits", "prefilled"),
    [(0, {}, 100 + 45), (1, {}, 100 + 150), (0, {"prefix_cache": False}, 100 + 150)],
)
def test_a_turn_finds_its_prefix_on_the_engine_that_has_it(second_engine, limits, prefilled):
    turns = [turn(100, 5), turn(150, 5, reusable=105, engine=second_engine)]
    outcome = replay(workload(turns), fleet(slowdowns=(1, 1), **limits))
    assert sum(engine.prefill_tokens for engine in outcome.engines) == prefilled


def test_an_idle_prefix_loses_its_end_to_a_running_request():
    returning = [turn(100, 5), turn(150, 1, gap=50, reusable=105)]
    outcome = replay(workload(returning, [turn(230, 2, gap=10)]), fleet(kv_tokens=300))
    kept = 300 - (232 + 8)
    assert outcome.engines[0].prefill_tokens == approx(100 + 230 + 150 - kept, abs=2)


def test_a_group_prefills_and_holds_its_prompt_once():
    samples = [[turn(1000, 5, reusable=999, shared=999)] for _ in range(4)]
    outcome = replay(workload(*samples, groups=[0] * 4), fleet(kv_tokens=1200))
    assert (outcome.engines[0].prefill_tokens, outcome.duration_s) == (1003, 5)


def test_an_unbatched_prefill_delays_only_its_own_request():
    outcome = replay(workload([turn(1, 20)], [turn(300, 2, gap=2.5)]), fleet(StepCost(1, 0, 0, 0, 0, 0.01)))
    assert outcome.finish_s == approx([20, 4 + 3 + 1])


def test_the_loop_is_closed_and_an_engine_keeps_its_speed():
    chains = ([turn(engine=engine), turn(gap=2, engine=engine)] for engine in (0, 1))
    assert replay(workload(*chains), fleet(slowdowns=(1, 3))).end_s == approx([12, 32])


@pytest.mark.parametrize(
    ("router", "served"),
    [("recorded", [3, 0]), ("round_robin", [2, 1]), ("least_loaded", [1, 2]), ("cache_aware", [3, 0])],
)
def test_routers(router, served):
    chains = workload([turn(1, 100)], [turn(1, 2, gap=1), turn(1, 2, gap=1)], groups=[0, 0])
    assert [
        engine.prefill_tokens for engine in replay(chains, fleet(slowdowns=(1, 1)), router).engines
    ] == served


def test_a_cache_aware_router_leaves_an_overloaded_engine():
    samples = workload(*([turn(1, 100)] for _ in range(9)), groups=[0] * 9)
    assert [
        each.peak_running for each in replay(samples, fleet(slowdowns=(1, 1)), "cache_aware").engines
    ] == [8, 1]


def test_under_a_cap_a_trajectory_starts_when_another_ends():
    capped = workload([turn(output=3)], [turn(output=9)], [turn(output=4)], concurrency=2, handover_s=1)
    assert replay(capped, fleet()).start_s == approx([0, 0, 4])


def test_a_cut_reply_is_missing_from_the_later_prompts():
    cut = with_replies_cut(
        workload([turn(100, 50), turn(160, 30, reusable=150), turn(200, 5, reusable=190)]), 20
    )
    assert [list(each) for each in (cut.output, cut.prompt, cut.reusable)] == [
        [20, 20, 5],
        [100, 130, 160],
        [0, 120, 150],
    ]


def test_keep_groups_waits_for_whole_groups_and_counts_what_the_others_made():
    chains = workload(*([turn(output=output)] for output in (2, 11, 4, 101)), groups=[0, 0, 1, 1])
    played = play(Setup(chains, fleet(), "recorded", False), {"keep_groups": 0.5})
    assert played.duration_s == 11
    assert (played.dropped_tokens, played.generated_tokens) == approx((4 + 10.1, 13 + 4 + 10.1))


@pytest.mark.parametrize(("concurrency", "expected_s"), [(math.inf, (10 + 30) / 2), (1, 10 + 30)])
def test_with_no_barrier_nobody_waits_for_the_slowest(concurrency, expected_s):
    chains = workload([turn(output=10)], [turn(output=30, engine=1)], concurrency=concurrency)
    played = play(Setup(chains, fleet(slowdowns=(1, 1)), "recorded", False), {"barrier": "off"})
    assert played.duration_s == approx(expected_s, abs=0.5)  # an arrival may wait for a step under way
