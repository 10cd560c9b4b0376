"""A sample of benchmarks/calibration.py, mostly with seeds that it does not use."""

import pytest

from rollscope._base.words import LANGUAGES
from rollscope._emit.diagnosis_words import describe
from rollscope._simulate import Scenario, simulate
from support.diagnosing import diagnose_scenario, diagnose_steps
from support.planted_faults import FALSE_ALARMS, PLANTED, is_reported, planted
from support.rough_fleet import rough_steps


@pytest.mark.parametrize(("seed", "name"), list(enumerate(PLANTED, 100)))
def test_a_planted_fault_is_reported_with_its_subject(seed, name):
    scenario, found = planted(name, seed, 64)
    assert is_reported(name, scenario, found)
    assert all(all(describe(finding, language)) for finding in found.findings for language in LANGUAGES)


@pytest.mark.parametrize("name", ["slow_engine=1.5", "load_imbalance=3"])
def test_an_engine_s_fault_is_reported_at_512_trajectories(name):
    assert is_reported(name, *planted(name, 100, 512))


def test_a_healthy_run_with_odd_records_and_a_restart_is_quiet_and_matches_the_truth():
    scenario = Scenario(
        seed=100, iterations=4, restart_after=2, restart_from=2, routing="random", odd_rate=0.05
    )
    found = diagnose_scenario(scenario, sources=["app_stats", "dumps", "log"])
    assert not found.kinds & FALSE_ALARMS
    for measured, truth in zip(found.iterations, simulate(scenario), strict=True):
        assert (measured["iteration"], measured["attempt"]) == (truth.number, truth.attempt)
        assert measured["duration_s"] == pytest.approx(truth.duration_s, abs=1e-3)
        assert measured["critical_app_id"] == truth.critical_app_id
        assert sum(measured["critical_path_s"].values()) == pytest.approx(measured["duration_s"], abs=1e-9)
        assert min(measured["critical_path_s"].values()) >= 0


def test_a_chance_burst_on_a_small_engine_is_no_imbalance():
    scenario = Scenario(seed=10, iterations=1, engines=32, routing="random")
    assert not diagnose_scenario(scenario).kinds & FALSE_ALARMS


def test_a_log_alone_gives_rewards_and_the_rollout_s_share_and_says_what_is_missing():
    scenario = Scenario(seed=100, iterations=1, faults={"slow_engine": 2})
    found = diagnose_scenario(scenario, sources=["log"], markers="verl")
    (measured,), (truth,) = found.iterations, simulate(scenario)
    assert measured["mean_reward"] == pytest.approx(sum(each.reward for each in truth.trajectories) / 64)
    assert measured["rollout_share"] == pytest.approx(1 / (1 + truth.training_s / truth.duration_s), abs=1e-3)
    assert "engine_phases" in found.gaps
    assert not found.kinds & FALSE_ALARMS


@pytest.mark.parametrize(
    ("options", "alarms"),
    [
        ({"engines": 32}, set()),
        ({"engines": 2, "routing": "least_loaded"}, set()),
        ({"slow": 1.5, "routing": "random"}, {"slow_engine"}),
        ({"favoured": 3}, {"load_imbalance"}),
    ],
)
def test_stalls_long_contexts_and_heavy_tails_do_not_mislead(options, alarms):
    found = diagnose_steps(rough_steps(100, **options))
    assert found.kinds & FALSE_ALARMS == alarms
    assert all(found.subjects(kind) == ["engine-0"] for kind in alarms)
