"""The diagnosis as users get it: real runs, diagnosis.txt, the closing lines and the trace."""

import random

import pytest

from rollscope._base.words import LANGUAGES
from rollscope._emit.diagnosis_words import describe, describe_missing
from rollscope._simulate import Layout, Scenario, write_run
from support.components import ROOT, real_run
from support.diagnosing import diagnose_run, diagnose_steps
from support.handmade import T0, write_lines
from support.pipeline import analyse
from support.timed_steps import step


def test_the_recorded_run(tmp_path):
    result = analyse(ROOT / "example", out_dir=tmp_path)
    iterations = result.summary["iterations"]
    findings = {finding["kind"]: finding for finding in result.summary["findings"]}

    assert [round(each["duration_s"], 1) for each in iterations] == [24.1, 39.4, 62.1]
    imbalance = findings["load_imbalance"]
    assert (imbalance["subject"], imbalance["iterations"]) == ("127.0.0.1:18081-0", [2])
    assert "queued for 111 s in total, and theirs for 1 s" in imbalance["message"]
    assert 2 not in findings["queue_bound"]["iterations"]
    assert 3 in findings["long_tail"]["iterations"]
    assert "slow_engine" not in findings
    assert "load_imbalance: Engine 127.0.0.1:18081-0" in result.printed
    assert "the savings can't be added up" in (tmp_path / "diagnosis.txt").read_text()

    events = result.trace(3)
    (first,) = (e["tid"] for e in events if e["name"] == "thread_sort_index" and not e["args"]["sort_index"])
    (name,) = (e["args"]["name"] for e in events if e["name"] == "thread_name" and e["tid"] == first)
    assert iterations[2]["critical_app_id"] in name


@pytest.mark.parametrize("name", ["pro6000-llama8b", "pro6000-qwen32b"])
def test_the_gpu_runs_are_queue_bound_at_128(name):
    found = diagnose_run(real_run(f"vllm-gpu/{name}"))
    (iteration,) = found.iterations
    assert (found.kinds, found.only("queue_bound")["evidence"]["running"]) == ({"queue_bound"}, 128)
    assert iteration["what_if_s"]["no_queue"] < iteration["no_queue_floor_s"] < iteration["duration_s"]
    assert (
        iteration["critical_app_id"] is iteration["waiting_share"] is iteration["what_if_s"]["no_env"] is None
    )


def test_names_stay_text_and_only_what_depends_on_a_setting_is_made_again(tmp_path):
    tool = "{0}%s\x1b[2J\nweb"
    write_lines(tmp_path / "steps.jsonl", [step("a", decode=1, env=9, tool=tool)])
    first = analyse(tmp_path)
    text, table = first.out_dir / "diagnosis.txt", first.out_dir / "tables/engines/iter_1.parquet"
    assert first.summary["findings"][0]["subject"] == tool
    assert "The tool {0}%s [2J web held" in text.read_text() and "\x1b" not in first.printed
    written = table.stat().st_mtime_ns

    second = analyse(tmp_path, language="zh", env_bound_share=0.95)
    assert second.summary["findings"] == []
    assert "未发现明显问题" in text.read_text()
    assert table.stat().st_mtime_ns == written


@pytest.mark.parametrize("seed", range(3))
def test_ticks_in_any_order_with_any_gaps_give_figures_that_add_up(seed):
    luck = random.Random(seed)
    ticks = [name for name in step("a", decode=1, env=1) if name.endswith("_tick")] + ["route_tick"]

    def line(iteration, number, kept):
        fields = {name: T0 + 100 * iteration + luck.choice([0, 1, 2, 20 * luck.random()]) for name in ticks}
        fields |= {"address": luck.choice("efg"), "output_len": luck.choice([0, 1, 9, 64]), "tool": "t"}
        known = {name: value for name, value in fields.items() if luck.random() < kept}
        return {"iteration": iteration, "app_id": f"t{number % 7}", "step": number} | known

    sizes = enumerate(zip([1, 3, 60, 60, 60], luck.sample([0.15, 0.5, 0.8, 1, 1], 5), strict=True), 1)
    found = diagnose_steps(
        [line(n, k, kept) for n, (size, kept) in sizes for k in range(size)], ["trajectories"]
    )

    phases = found.tables["trajectories"].dropna(subset="end_s").loc[:, "before_start_s":"other_s"]
    assert not (phases < 0).any(axis=None)
    for iteration in (each for each in found.iterations if each["duration_s"] is not None):
        assert sum(filter(None, iteration["critical_path_s"].values())) == pytest.approx(
            iteration["duration_s"], abs=1e-9
        )
        assert all(0 <= each <= iteration["duration_s"] for each in iteration["what_if_s"].values() if each)
    for language in LANGUAGES:
        assert all(all(describe(finding, language)) for finding in found.findings)
        assert all(all(describe_missing(missing, language)[:3]) for missing in found.missing)


def test_rollouts_with_no_iteration_numbers_get_findings_but_no_cost(tmp_path):
    scenario = Scenario(iterations=3, faults={"slow_engine": 1.5})
    write_run(tmp_path, scenario, Layout(sources=("dumps", "csv")))

    findings = analyse(tmp_path).summary["findings"]

    assert [(each["kind"], each["subject"], each["cost_s"]) for each in findings] == [
        ("slow_engine", scenario.subject("slow_engine"), None)
    ]
