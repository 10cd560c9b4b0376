import pandas as pd
import pytest

from rollscope._emit import diagnosis_text
from rollscope._prompts.costs import verdict
from rollscope._simulate import Layout, Scenario, write_run
from support.pipeline import analyse
from support.prompt_files import trainer_hash, write_prompts, write_rows

SCENARIO = Scenario(seed=3, iterations=4, faults={"costly_prompt": 4})


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("planted")
    write_run(run_dir, SCENARIO, Layout(sources=["app_stats", "dumps", "prompts"]))
    return analyse(run_dir, prompts="prompts.jsonl")


def step(iteration, app_id, prompt, seconds):
    start = 1_800_000_000 + 1000 * iteration
    trajectory_id = prompt and f"{prompt if prompt == '0' * 33 else trainer_hash(prompt)}-{app_id}"
    return {
        "iteration": iteration,
        "app_id": f"{iteration}-{app_id}",
        "step": 0,
        "trajectory_id": trajectory_id,
        "vllm_start_tick": start,
        "vllm_end_tick": start + seconds,
    }


def test_the_planted_prompt_heads_the_list(planted, tmp_path):
    prompts, text = planted.summary["prompts"], SCENARIO.subject("costly_prompt")
    first = prompts["costliest"][0]

    assert (first["text"], first["iterations"], first["tail_iterations"]) == (text, 2, 2)
    assert prompts["trajectories"] == {"total": 256, "with_hash": 256, "linked": 256}
    diagnosis = (planted.out_dir / "diagnosis.txt").read_text(encoding="utf-8")
    assert f"\n 1. {text}\n" in diagnosis
    assert "Ordering would therefore save little" in " ".join(diagnosis.split())  # no engine is full
    diagnosis_text.write(planted.out_dir / "summary.json", tmp_path / "zh.txt", "zh")
    chinese = (tmp_path / "zh.txt").read_text(encoding="utf-8")
    assert f"\n 1. {text}\n" in chinese
    assert f"秩相关系数为 {prompts['prediction']['rank_correlation']:.2f}" in chinese


def test_the_prediction_is_that_of_a_separate_calculation(planted):
    table = planted.table("trajectories")
    table["relative"] = table.duration_s / table.groupby("iteration").duration_s.transform("mean")
    draws = table.groupby([table.trajectory_id.str[:32], "iteration"]).agg(
        next=("relative", "mean"), in_tail=("is_tail", "sum")
    )
    returns = draws.assign(earlier=draws.groupby(level=0).next.shift()).dropna()
    prediction = planted.summary["prompts"]["prediction"]

    assert prediction["returns"] == len(returns) == 16
    assert prediction["rank_correlation"] == pytest.approx(
        returns.earlier.rank().corr(returns.next.rank()), abs=1e-4
    )
    assert prediction["tail_foreseen_share"] == pytest.approx(
        returns.nlargest(4, "earlier").in_tail.sum() / returns.in_tail.sum(), abs=1e-4
    )


def test_every_spelling_links_and_a_slow_iteration_is_not_blamed_on_its_prompts(tmp_path):
    hard = "hard \x1b[2J{0} one"
    spellings = [hard, hard.replace(" ", "\n"), f"{hard} Be brief."]
    write_prompts(tmp_path / "p.jsonl", [*spellings, "easy", "unlucky", "never drawn"])
    steps = [
        *(step(1, f"hard{n}", text, 10 * (n + 1)) for n, text in enumerate(spellings)),
        *(step(1, f"easy{n}", "easy", 4) for n in range(4)),
        step(1, "foreign", "not in the data set", 8),
        step(1, "no_user", "0" * 33, 8),
        step(1, "no_id", None, 8),
        *(step(2, f"unlucky{n}", "unlucky", 300) for n in range(2)),
        step(2, "easy", "easy", 150),
    ]
    write_rows(tmp_path / "steps.jsonl", steps)
    result = analyse(tmp_path, prompts="p.jsonl", prompt_remove_patterns="Be brief.", strict=True)

    expected = {
        "text": [hard, "unlucky", "easy"],
        "relative_duration": [20 / 10, 300 / 250, (4 / 10 + 150 / 250) / 2],
        "mean_duration_s": [20, 300, 166 / 5],
        "max_duration_s": [30.0, 300.0, 150.0],
        "trajectories": [3, 2, 5],
        "tail_trajectories": [1, 0, 0],
        "iterations": [1, 1, 2],
        "tail_iterations": [1, 0, 0],
        "critical_iterations": [1, 1, 0],
    }
    pd.testing.assert_frame_equal(result.table("prompt_costs").drop(columns="hashes"), pd.DataFrame(expected))
    assert result.summary["prompts"]["trajectories"] == {"total": 13, "with_hash": 11, "linked": 10}
    assert result.summary["problems"]["unlinked_prompt"] == 1
    assert result.summary["prompts"]["prediction"]["critical_wait_share"] is None
    diagnosis = (result.out_dir / "diagnosis.txt").read_text(encoding="utf-8")
    assert " 1. hard  [2J{0} one\n" in diagnosis
    assert "Too few prompts were drawn again" in diagnosis


@pytest.mark.parametrize(
    ("returns", "correlation", "expected"),
    [
        (9, 1.0, "unknown"),
        (50, None, "unknown"),
        (12, 0.6, "none"),
        (1000, 0.05, "none"),
        (1000, -0.9, "none"),
        (1000, 0.3, "weak"),
        (50, 0.6, "strong"),
    ],
)
def test_a_verdict_needs_more_than_chance(returns, correlation, expected):
    assert verdict({"returns": returns, "rank_correlation": correlation}) == expected
