"""What the fit infers of engines that share no code with it, and what it then predicts."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from rollscope._model.changes import set_up
from rollscope._model.refusal import RefusalError
from rollscope._simulate import Scenario, simulate
from support.components import real_run
from support.handmade import write_lines
from support.modelling import ask, predictor_of_run, predictor_of_scenario
from support.timed_steps import step
from support.whatif_setups import draw_setup
from support.whatif_truth import true_s

STEPWISE = Scenario(seed=501, iterations=1, engine_model="stepwise", trajectories=48, engines=2, capacity=256)
SOURCES = {"with cached_len": ["steps"], "without": ["app_stats", "dumps"]}


def holds(answer, truth_s):
    return answer["low_s"] <= truth_s <= answer["high_s"]


@pytest.mark.parametrize("sources", SOURCES.values(), ids=SOURCES)
@pytest.mark.parametrize(
    ("engines", "limits"),
    [
        ({}, {}),
        ({"capacity": 8}, {"max_num_seqs": 8}),
        ({"kv_tokens": 60_000}, {"kv_tokens": 60_000}),
        ({"prefix_cache": False}, {"prefix_cache": False}),
    ],
    ids=["none", "slots", "kv", "no cache"],
)
def test_the_limits_are_inferred(engines, limits, sources):
    found = predictor_of_scenario(replace(STEPWISE, **engines), sources).model.fleet.limits
    expected = {"max_num_seqs": math.inf, "kv_tokens": math.inf, "prefix_cache": True} | limits
    assert {name: getattr(found, name) for name in expected} == approx(expected, rel=0.05)


def test_a_stated_limit_wins_and_one_that_the_ticks_deny_is_refused():
    assert predictor_of_scenario(STEPWISE, max_num_seqs=300).model.fleet.limits.max_num_seqs == 300
    assert (
        ask(predictor_of_scenario(STEPWISE, max_num_seqs=4), engines=4)["reason"]["key"] == "refusals.misfit"
    )


def test_the_token_budget_shows_in_the_first_burst():
    found = predictor_of_scenario(replace(STEPWISE, max_num_batched_tokens=512)).model.fleet.limits
    assert found.max_num_batched_tokens == 512


@pytest.mark.parametrize("engine_model", ["stepwise", "fluid"])
def test_a_slow_engine_keeps_its_speed(engine_model):
    scenario = replace(STEPWISE, engines=4, engine_model=engine_model, faults={"slow_engine": 1.5})
    model = predictor_of_scenario(scenario).model
    expected = [
        1.5 if address == scenario.subject("slow_engine") else 1 for address in model.recording.addresses
    ]
    assert model.fleet.slowdowns == approx(expected, rel=0.03)
    assert model.stalls == (engine_model == "stepwise")


@pytest.mark.parametrize("routing", ["sticky", "round_robin", "least_loaded", "cache_aware", "random"])
def test_the_recorded_router_is_recognised(routing):
    assert (
        predictor_of_scenario(replace(STEPWISE, engines=4, routing=routing)).model.routing.router == routing
    )


def test_ticks_without_a_schedule_tick_will_do():
    scenario = replace(STEPWISE, capacity=12)
    answer = ask(predictor_of_scenario(scenario, layout={"schedule_hook": False}), max_num_seqs=24)
    assert answer["predicted_s"] == approx(true_s(scenario, "max_num_seqs", 24), rel=0.05)


def test_a_clock_that_is_ahead_changes_nothing():
    skewed = predictor_of_scenario(replace(STEPWISE, faults={"clock_skew": 3}))
    assert ask(skewed, engines=4)["predicted_s"] == approx(true_s(STEPWISE, "engines", 4), rel=0.03)


def test_changes_of_every_kind_against_their_re_runs():
    errors, held = [], []
    for setup in map(draw_setup, (502, 505)):
        stated = {name.removeprefix("engine_"): value for name, value in setup.settings.items()}
        stated |= {"prefix_cache": setup.scenario.prefix_cache} if stated else {}
        predictor = predictor_of_scenario(setup.scenario, setup.layout.sources, **stated)
        for name, (value, *_) in setup.changes.items():
            if not (answer := ask(predictor, **{name: value}))["reason"]:
                truth_s = true_s(setup.scenario, name, value)
                errors.append(abs(answer["predicted_s"] / truth_s - 1))
                held.append(holds(answer, truth_s))
    assert len(errors) >= 18
    assert np.median(errors) <= 0.02 and np.quantile(errors, 0.9) <= 0.05
    assert np.mean(held) >= 0.95


@pytest.mark.parametrize("engine_model", ["stepwise", "fluid"])
def test_one_request_at_a_time_says_nothing_of_a_full_batch(engine_model):
    scenario = replace(STEPWISE, engine_model=engine_model, engines=1, trajectories=32, concurrency=1)
    predictor = predictor_of_scenario(scenario)
    assert ask(predictor, concurrency="none")["reason"]["key"] == "refusals.too_wide"
    assert ask(predictor, tool_scale=0)["predicted_s"] == approx(true_s(scenario, "tool_scale", 0), rel=0.01)


def test_a_kv_limit_that_was_never_reached_is_allowed_for_until_it_is_stated():
    scenario = replace(STEPWISE, kv_tokens=110_000)
    truth_s = true_s(scenario, "engines", 1)

    unstated = ask(predictor_of_scenario(scenario), engines=1)
    stated = ask(predictor_of_scenario(scenario, kv_tokens=110_000, max_num_seqs=256), engines=1)

    assert "kv_tokens" in unstated["unknown_limits"]
    assert unstated["predicted_s"] < 0.9 * truth_s and holds(unstated, truth_s)
    assert stated["unknown_limits"] == [] and holds(stated, truth_s)


@pytest.mark.parametrize("routing", ["sticky", "least_loaded"])
@pytest.mark.parametrize("change", [{"engines": 4}, {"engines": 16}, {"tool_scale": 0}])
def test_the_simple_engines_are_predicted_too(change, routing):
    scenario = Scenario(seed=507, iterations=1, routing=routing)
    (truth,) = simulate(replace(scenario, **change))
    assert ask(predictor_of_scenario(scenario), **change)["predicted_s"] == approx(truth.duration_s, rel=0.03)


@pytest.mark.parametrize("name", ["pro6000-llama8b", "pro6000-qwen32b", "rtx4090-llama8b"])
def test_a_run_on_a_gpu_replays_itself(name):
    model = predictor_of_run(real_run(f"vllm-gpu/{name}")).model
    replayed, recording = model.baseline, model.recording
    assert replayed.duration_s == approx(recording.duration_s, rel=0.02)
    ttft_s = np.mean(recording.first_token_s - recording.add_s)
    assert np.mean(replayed.first_token_s - replayed.arrival_s) == approx(ttft_s, rel=0.05)


@pytest.mark.parametrize(("name", "kv_tokens", "other_s"), [("a", 47_400, 172.1), ("b", 41_408, 183.6)])
def test_another_kv_size_on_a_gpu_is_predicted(name, kv_tokens, other_s):
    answer = ask(predictor_of_run(real_run(f"pairs/kv-size/{name}")), kv_tokens=kv_tokens)
    assert answer["predicted_s"] == approx(other_s, rel=0.03)
    assert holds(answer, other_s)


@pytest.mark.parametrize("stated", [{}, {"max_num_batched_tokens": 64, "max_num_seqs": 32}])
def test_a_gpu_with_a_tiny_budget_says_nothing_of_a_large_one(stated):
    predictor = predictor_of_run(real_run("pairs/token-budget/b"), **stated)
    assert ask(predictor, max_num_batched_tokens=4096)["reason"]


def test_trajectories_in_waves_may_have_waited_for_each_other(tmp_path):
    """A wave of four starts every 3 s, and a request takes 2.1 s whatever the batch."""
    steps = [
        step(f"t{wave}-{n}", at=3 * wave + n / 5, prefill=0.1, decode=2, output_len=21)
        for wave in range(6)
        for n in range(4)
    ]
    write_lines(tmp_path / "steps.jsonl", steps)
    predictor = predictor_of_run(tmp_path)

    assert ask(predictor, max_tokens=11)["reason"]["key"] == "refusals.late_starts"
    assert ask(predictor, concurrency="none")["reason"]["key"] == "refusals.late_starts"
    nearly_as_long = ask(predictor, max_tokens=19)
    assert nearly_as_long["notes"] == ["cut_replies", "late_starts"]
    assert holds(nearly_as_long, 17.7 - 0.2) and holds(nearly_as_long, 17.7 - 6 * 0.2)


def test_one_at_a_time_with_uneven_pauses_says_nothing_of_a_full_batch(tmp_path):
    starts_s = np.cumsum(2.1 + np.random.default_rng(0).uniform(0.2, 3, 30))
    write_lines(
        tmp_path / "steps.jsonl",
        [step(f"t{n}", at=at, prefill=0.1, decode=2) for n, at in enumerate(starts_s)],
    )
    predictor = predictor_of_run(tmp_path)
    assert all(ask(predictor, **change)["reason"] for change in ({"concurrency": 16}, {"barrier": "off"}))


def test_calls_that_are_held_before_the_engines_may_be_queueing():
    predictor = predictor_of_scenario(replace(STEPWISE, faults={"router_wait": 2}))
    assert ask(predictor, engines=4)["reason"]["key"] == "refusals.held_calls"
    assert ask(predictor, keep_groups=0.5)["reason"] is None


def test_tools_that_slow_each_other_forbid_another_concurrency(tmp_path):
    def steps(serial):
        """One tool call every second, which takes 4 s alone or waits for those before it."""
        return [
            step(f"t{n}", prefill=0.1, decode=n + 1, output_len=10 * n + 11, env=4 + 3 * n * serial)
            for n in range(40)
        ]

    for serial in (False, True):
        write_lines(tmp_path / "steps.jsonl", steps(serial))
        assert predictor_of_run(tmp_path).model.recording.have_tools_contended == serial
    assert ask(predictor_of_run(tmp_path), concurrency=4)["reason"]["key"] == "refusals.contended_tools"


def test_a_router_that_keeps_groups_together_by_chance_is_not_taken_to_balance_them(tmp_path):
    """Three groups on one engine and one on the other. A step takes 0.1 s for each request in it."""
    steps = [
        step(f"t{n:02}", prefill=0.1, decode=24 if n < 24 else 8, prompt_group=n // 8, address="ef"[n >= 24])
        for n in range(32)
    ]
    write_lines(tmp_path / "steps.jsonl", steps)
    predictor = predictor_of_run(tmp_path)
    assert predictor.rough_s({"engines": 2}) == predictor.rough_s({})


def test_an_engine_without_ticks_is_not_ignored(tmp_path):
    steps = [step(f"t{n}", prefill=0.1, decode=2) for n in range(40)]
    write_lines(tmp_path / "steps.jsonl", [*steps, step("unseen", decode=2, shows=(), address="f")])
    with pytest.raises(RefusalError) as refused:
        predictor_of_run(tmp_path)
    assert refused.value.reason["key"] == "refusals.few_engine_ticks"


def test_cutting_a_reply_leaves_prompts_that_never_held_it(tmp_path):
    steps = [
        step(f"t{n}", turn, 3 * turn, prefill=0.1, decode=2, prompt_len=100 + 10 * turn, output_len=500)
        for n in range(8)
        for turn in (0, 1)
    ]
    write_lines(tmp_path / "steps.jsonl", steps)
    assert set(set_up(predictor_of_run(tmp_path).model, {"max_tokens": 450}).workload.prompt) == {100, 110}
