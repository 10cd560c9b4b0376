import re
import shutil

import pytest

from rollscope._cli.main import main
from rollscope._simulate import Layout, Scenario, write_run
from support.components import ROOT
from support.phased_steps import step, write_steps
from support.pipeline import analyse

STEPS = [
    step("10", 0, 1, route=0.5, queue=2, prefill=0.25, decode=3, env=4, tool="search"),
    step(
        "10",
        1,
        11,
        queue=None,
        prefill=1.5,
        decode=2,
        address="engine-b:1",
        terminal_reason="DONE",
        reward=0.5,
    ),
    step("1", 0, 0, env=1, tool="\x1b[2Jclear"),
    step("abc", 0, 0, route=0.5, add_tick=None, schedule_tick=None, prefill_done_tick=None, finish_tick=None),
    step("xyz", 0, 0),
    step("abd", 0, 0),
]


@pytest.fixture(scope="module")
def out_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    analysed = analyse(write_steps(folder / "run", STEPS)).out_dir
    return shutil.copytree(analysed, folder / "it's [a] {copy}", ignore=shutil.ignore_patterns(".rollscope"))


@pytest.fixture
def explain(capsys):
    def printed(*arguments, status=0):
        assert main(["explain", *map(str, arguments)]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return printed


def tables(text):
    """The steps and the phases, each as rows of words."""
    return [[line.split() for line in table.splitlines()[2:]] for table in text.split("\n\n")[1:3]]


def test_the_critical_trajectory_is_the_default(out_dir, explain):
    text = explain(out_dir, "--iteration", 1)
    assert "Trajectory  10 (critical)" in text
    assert "at 14.500 s of 14.500 s, rank 1 of 5 counting from the last to end" in text
    assert "DONE, reward 0.5" in text
    steps, phases = tables(text)
    assert [" ".join(row) for row in steps] == [
        "0 1.000 engine-a:1 100 11 0.500 2.000 0.250 3.000 - 4.000 300.0 search",
        "1 11.000 engine-b:1 100 11 0.000 - - 2.000 1.500 - 200.0 -",
    ]
    assert {row[0]: float(row[1]) for row in phases} == {
        "before_start": 1,
        "route": 0.5,
        "queue": 2,
        "prefill": 0.25,
        "decode": 5,
        "llm_unsplit": 1.5,
        "env": 4,
        "other": 0.25,
        "total": 14.5,
    }


def test_an_id_may_be_cut_short_and_a_whole_one_wins(out_dir, explain):
    assert "Trajectory  1\n" in explain(out_dir, "--iteration", 1, "--app", "1")
    assert "Trajectory  xyz\n" in explain(out_dir, "--iteration", 1, "--app", "x")


def test_a_call_with_no_engine_record_is_one_figure(out_dir, explain):
    steps, phases = tables(explain(out_dir, "--iteration", 1, "--app", "abc"))
    assert steps == [["0", "0.000", "engine-a:1", "100", "11", "0.500", "1.250"]]
    assert [row[:2] for row in phases] == [["route", "0.500"], ["llm_unsplit", "1.250"], ["total", "1.750"]]


def test_control_characters_do_not_reach_the_terminal(out_dir, explain):
    text = explain(out_dir, "--iteration", 1, "--app", "1")
    assert r"'\x1b[2Jclear'" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--iteration", 7], "has no iteration 7. It has: 1."),
        (["--iteration", 1, "--attempt", 2], "iteration 1 has no attempt 2. It has: 1."),
        (
            ["--iteration", 1, "--app", "ab"],
            "2 trajectories of iteration 1 start with 'ab', such as 'abc', 'abd'.",
        ),
        (
            ["--iteration", 1, "--app", "%"],
            "no trajectory of iteration 1 starts with '%'. The last to end are '10'",
        ),
    ],
)
def test_errors_say_what_there_is(out_dir, explain, arguments, message):
    assert message in explain(out_dir, *arguments, status=1)


def test_a_folder_that_is_no_whole_out_dir_is_refused(out_dir, explain, tmp_path):
    assert "has no summary.json" in explain(ROOT / "example", "--iteration", 1, status=1)
    shutil.copy(out_dir / "summary.json", tmp_path)
    assert "can't be read" in explain(tmp_path, "--iteration", 1, status=1)
    (tmp_path / "summary.json").write_text("{")
    assert "summary.json is damaged" in explain(tmp_path, "--iteration", 1, status=1)


def test_the_steps_add_up_to_the_phases_in_each_attempt(tmp_path, explain):
    faults = {"clock_skew": 3, "preemption": 0.3}
    scenario = Scenario(iterations=2, trajectories=8, engines=1, steps=4, restart_after=1, faults=faults)
    truth = write_run(tmp_path, scenario, Layout(sources=["app_stats", "dumps"]))
    out_dir = analyse(tmp_path).out_dir
    for attempt, arguments in enumerate([["--attempt", 1], []], 1):
        text = explain(out_dir, "--iteration", 1, *arguments)
        assert f"attempt {attempt} of 2" in text
        headings = re.split(r"\s{2,}", text.split("\n\n")[1].splitlines()[0].strip())
        steps, phases = tables(text)
        totals = {row[0]: float(row[1]) for row in phases}
        assert totals["total"] == pytest.approx(truth[attempt - 1].duration_s, abs=0.01)
        for phase in totals.keys() - {"before_start", "other", "total"}:
            cells = [row[headings.index(phase)] for row in steps]
            assert sum(float(cell) for cell in cells if cell != "-") == pytest.approx(totals[phase], abs=0.01)
