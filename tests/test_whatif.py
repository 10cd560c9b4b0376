"""`rollscope whatif`, and the section "What to change" of a default run."""

import json
import shutil
from dataclasses import replace

import pytest
from pytest import approx

from rollscope._diagnose.replays import sampled_keys
from rollscope._simulate import Layout, RunWriter, Scenario, simulate, write_run
from support.components import ROOT
from support.diagnosing import diagnose_scenario, diagnose_steps
from support.handmade import T0, write_lines
from support.live_run import differences, from_scratch, published
from support.pipeline import analyse, command
from support.timed_steps import step

# Six slots an engine, and twelve trajectories each.
SCENARIO = Scenario(seed=601, iterations=2, engine_model="stepwise", trajectories=24, engines=2, capacity=6)
SETTINGS = {"engine_kv_tokens": 1_000_000, "gpus_per_engine": 4, "gpu_hour_price": 2.5}


def truth_s(**change):
    return sum(each.duration_s for each in simulate(replace(SCENARIO, **change)))


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("whatif")
    write_run(run_dir, SCENARIO, Layout(sources=["steps"]))
    return analyse(run_dir, **SETTINGS)


@pytest.fixture(scope="module")
def copy(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a copy [1]")
    shutil.copytree(result.out_dir / "tables", folder / "tables")
    shutil.copy(result.out_dir / "summary.json", folder)
    return folder


def whatif(out_dir, *arguments):
    status, printed = command("whatif", out_dir, *arguments, "--format", "json")
    assert status == 0, printed
    return json.JSONDecoder().raw_decode(printed[printed.index("[") :])[0]


def test_lists_give_every_combination_after_the_run_as_recorded(copy):
    answers = whatif(copy, "engines=1,4", "max_num_seqs=6,12")

    changes = [{"engines": engines, "max_num_seqs": slots} for engines in (1, 4) for slots in (6, 12)]
    assert [each["change"] for each in answers] == [{}, *changes]
    for answer, change in zip(answers, [{"engines": 2, "max_num_seqs": 6}, *changes], strict=True):
        true_s = truth_s(engines=change["engines"], capacity=change["max_num_seqs"])
        assert (answer["iterations"], answer["refused"]) == ([1, 2], None)
        assert answer["recorded_s"] == approx(truth_s(), abs=1e-3)
        assert answer["predicted_s"] == approx(true_s, rel=0.03)
        assert answer["low_s"] < true_s < answer["high_s"]
        assert answer["gpu_hours"] == approx(answer["predicted_s"] * change["engines"] * 4 / 3600, rel=1e-4)
        assert answer["cost"] == approx(2.5 * answer["gpu_hours"], rel=1e-4)


def test_the_table_shows_a_smaller_fleet_as_a_saving_and_says_what_dropping_groups_costs(copy):
    status, printed = command(
        "whatif", copy, "--iterations", "2", "engines=1", "keep_groups=0.5", "gpu_hour_price=10"
    )
    (_, answer) = whatif(copy, "engines=1", "keep_groups=0.5", "--iterations", "2")

    assert status == 0
    assert printed.startswith("Replaying iteration 2.")
    (row,) = (line for line in printed.splitlines() if line.startswith("engines=1"))
    *_, engine_time, gpu_hours, cost = row.split()
    assert engine_time.startswith("-")
    assert (float(gpu_hours), float(cost)) == approx(
        (answer["gpu_hours"], 10 * answer["gpu_hours"]), rel=0.01
    )
    said = " ".join(printed.split())
    assert (
        f"throws away {answer['dropped_token_share']:.0%} of the tokens" in said and "biases training" in said
    )


def test_a_refusal_has_a_reason_and_no_estimate(copy):
    _, refused = whatif(copy, "kv_tokens=100")
    assert refused["refused"].startswith("The longest request needs")
    assert [refused[name] for name in ("predicted_s", "low_s", "high_s", "gpu_hours", "cost")] == [None] * 5


def test_a_setting_on_the_command_line_describes_the_recorded_run(copy):
    (as_recorded,) = whatif(copy, "engine_max_num_seqs=2")
    assert "off the recorded duration" in as_recorded["refused"]


@pytest.mark.parametrize(
    ("argument", "said"),
    [
        ("engine=4", "Did you mean engines?"),
        ("engines=0", "engines takes a whole number from 1"),
        ("engines=4,", "engines takes"),
        ("tool_scale=nan", "tool_scale takes"),
        ("keep_groups=90", "a share above 0, up to 1"),
        ("router=fast", "least_loaded or cache_aware"),
        ("gpus_per_engine=1,2", "gpus_per_engine takes"),
        ("--iterations=9", "has no iteration 9"),
    ],
)
def test_a_bad_argument_is_explained(copy, argument, said):
    status, printed = command("whatif", copy, argument)
    assert status in (1, 2) and said in printed and "Traceback" not in printed


def test_an_iteration_with_no_model_is_left_out_unless_it_is_picked(tmp_path):
    write_run(tmp_path, SCENARIO, Layout(sources=["steps"]))
    before_s = next(simulate(SCENARIO)).start_tick - 100 - T0 + 10_000
    lone = step("lone", at=before_s, iteration=0, prefill=1, decode=1)
    write_lines(tmp_path / "steps_more.jsonl", [lone])
    out_dir = analyse(tmp_path, engine_prefix_cache="on").out_dir

    assert "- Left out, iteration 0: Too few requests" in command("whatif", out_dir)[1]
    assert [(each["iterations"], each["refused"]) for each in whatif(out_dir)] == [([1, 2], None)]
    assert whatif(out_dir, "--iterations", "0-1")[0]["refused"].startswith("Too few requests")


def test_an_iteration_that_does_not_replay_itself_leaves_the_others_their_answer(tmp_path):
    write_run(tmp_path, SCENARIO, Layout(sources=["steps"]))
    before_s = next(simulate(SCENARIO)).start_tick - 1000 - T0 + 10_000
    # The engine holds these for 300 s, with nothing else to do.
    stalled = [step(f"w{n}", at=before_s, iteration=0, queue=300, prefill=1, decode=1) for n in range(200)]
    write_lines(tmp_path / "steps_more.jsonl", stalled)
    result = analyse(tmp_path)

    section = result.summary["what_to_change"]
    assert section["as_recorded"]["iterations"] == [1, 2] and section["ranked"]
    assert "- Left out, iteration 0: With no change" in command("whatif", result.out_dir)[1]


def test_a_damaged_table_is_named(copy, tmp_path):
    shutil.copytree(copy, tmp_path / "out")
    (tmp_path / "out" / "tables" / "requests" / "iter_2.parquet").write_text("cut")
    status, printed = command("whatif", tmp_path / "out")
    assert status == 1 and "can't be read" in printed and "iter_2.parquet" in printed


def test_the_outputs_of_the_first_release_can_be_asked():
    as_recorded, halved = whatif(ROOT / "tests" / "stored" / "format_1", "engines=1")
    assert as_recorded["predicted_s"] == approx(125.5, rel=0.03)
    assert halved["predicted_s"] > 1.2 * 125.5 and halved["gpu_hours"] is None


def test_without_engine_ticks_it_names_the_sources_that_have_them(tmp_path):
    write_run(tmp_path, Scenario(iterations=1, trajectories=8), Layout(sources=["log"]))
    result = analyse(tmp_path)
    for reason in (
        whatif(result.out_dir, "engines=2")[1]["refused"],
        result.summary["what_to_change"]["refused"],
    ):
        assert "dumps or vLLM's spans" in reason


def test_the_section_ranks_what_gains_and_agrees_with_the_command(result):
    section = result.summary["what_to_change"]
    ranked = {json.dumps(each["change"]): each for each in section["ranked"]}

    more_slots = ranked['{"max_num_seqs": 12}']
    assert more_slots == whatif(result.out_dir, "max_num_seqs=12")[1]
    assert ranked['{"engines": 4}']["predicted_s"] == approx(truth_s(engines=4), rel=0.03)
    assert [each["predicted_s"] for each in ranked.values()] == sorted(
        each["predicted_s"] for each in ranked.values()
    )
    assert {"router": "round_robin"} in section["no_gain"]
    text = " ".join((result.out_dir / "diagnosis.txt").read_text().split())
    assert f"Twice the slots (max_num_seqs=12) {more_slots['predicted_s']:.1f} " in text


def test_a_fleet_that_is_mostly_idle_is_told_to_shrink():
    section = diagnose_scenario(Scenario(seed=602, iterations=1)).what_to_change
    (halved,) = (each for each in section["ranked"] if each["change"] == {"engines": 4})
    assert halved["engine_s"] < 0.55 * halved["replayed_engine_s"]
    assert {"engines": 16} in section["no_gain"]


@pytest.mark.parametrize(
    ("kind", "faults", "mended"),
    [
        ("queue_bound", {"queue_bound": 4}, {"no_queue": True}),
        ("env_bound", {"env_bound": 20}, {"no_env": True}),
    ],
)
def test_a_finding_is_priced_by_replay_where_batching_matters(kind, faults, mended):
    scenario = Scenario(seed=603, iterations=1, trajectories=128, engines=2, faults=faults)
    diagnosis = diagnose_scenario(scenario)
    (iteration,), (truth,) = diagnosis.iterations, simulate(replace(scenario, **mended))
    finding, saved_s = diagnosis.only(kind), iteration["duration_s"] - truth.duration_s

    subtracted_s = iteration["duration_s"] - iteration["what_if_s"][next(iter(mended))]
    assert finding["cost_method"] == "replay"
    assert abs(finding["cost_s"] - saved_s) < min(0.05 * saved_s, abs(subtracted_s - saved_s) / 2)


def test_where_the_model_does_not_hold_findings_are_priced_by_subtraction():
    diagnosis = diagnose_steps([step(f"t{app}", prefill=1, decode=1, env=9) for app in range(4)])
    assert (diagnosis.only("env_bound")["cost_s"], diagnosis.only("env_bound")["cost_method"]) == (
        9,
        "subtraction",
    )
    assert diagnosis.what_to_change["reason"]["key"] == "refusals.few_requests"


def test_iterations_that_overlap_are_not_replayed():
    steps = [
        step(f"t{n}", at=n - 10_000 * later, prefill=1, decode=9, iteration=1 + later)
        for n in range(20)
        for later in (0, 1)
    ]
    assert diagnose_steps(steps).what_to_change["reason"]["key"] == "refusals.overlapping"


def test_the_sample_seldom_changes_and_stays_in_the_later_half():
    samples = {count: sampled_keys(map(str, range(1, count + 1))) for count in range(1, 1001)}
    assert (samples[2], samples[100]) == (["1", "2"], ["24", "48", "96"])
    assert [count for count in range(4, 1001) if samples[count] != samples[count - 1]] == [
        7,
        13,
        25,
        49,
        97,
        193,
        385,
        769,
    ]


def test_most_new_iterations_replay_nothing_and_a_re_run_equals_scratch(tmp_path):
    writer = RunWriter(tmp_path, replace(SCENARIO, trajectories=8), Layout(sources=["steps"]))
    writer.land(5)
    out_dir = analyse(tmp_path).out_dir

    def replays_after(landed, **settings):
        writer.land(landed)
        analyse(tmp_path, **settings)
        return any("made sample" in log.read_text() for log in out_dir.glob(".rollscope/logs/replay-*"))

    assert [replays_after(1), replays_after(1), replays_after(0, gpus_per_engine=2)] == [False, True, False]
    assert differences(published(out_dir), from_scratch(tmp_path, gpus_per_engine=2)) == []
    assert replays_after(0, engine_max_num_seqs=2)
    assert json.loads((out_dir / "summary.json").read_bytes())["what_to_change"]["refused"]
    assert replays_after(0)
    assert differences(published(out_dir), from_scratch(tmp_path)) == []
