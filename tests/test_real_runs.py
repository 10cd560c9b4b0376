import json

import pytest

from support.components import ROOT, real_run
from support.pipeline import analyse


def test_the_recorded_run_is_matched_whole(tmp_path):
    result = analyse(ROOT / "example", out_dir=tmp_path)

    assert result.summary["requests"]["by_status"] == {"ok": 91}
    assert result.summary["problems"] == {}
    assert sorted(path.name for path in (tmp_path / "traces").iterdir()) == [
        f"trajectory_trace_iter_{iteration}.json" for iteration in (1, 2, 3)
    ]
    assert "91 of 91 requests" in result.printed


@pytest.mark.parametrize("name", ["pro6000-llama8b", "pro6000-qwen32b"])
def test_gpu_runs_give_their_published_figures(name, tmp_path):
    run = real_run(f"vllm-gpu/{name}")
    metrics = analyse(run, out_dir=tmp_path).summary["metrics"]

    for metric, published in json.loads((run / "published.json").read_bytes()).items():
        assert {figure: metrics[metric][figure] for figure in published} == pytest.approx(published, abs=0.1)


def test_a_real_log_gives_the_durations_of_its_totals_lines(tmp_path):
    requests = analyse(real_run("real-log"), out_dir=tmp_path).requests

    assert (len(requests), requests.app_id.nunique()) == (5, 4)
    assert requests.llm_ms.sum() == pytest.approx(79_536.4, abs=0.05)
    assert requests.env_ms.sum() == pytest.approx(4_764.0, abs=0.05)
    assert set(requests.iteration) == {0}


@pytest.mark.parametrize(
    ("name", "count"), [("jan20-codellama-prefill-1", 200), ("jan20-codellama-train-1", 280)]
)
def test_stock_vllm_spans_keep_their_own_latencies(name, count, tmp_path):
    run = real_run(f"otlp/{name}")
    requests = analyse(run, out_dir=tmp_path).requests.set_index("request_id")

    spans = [
        {attribute["key"]: next(iter(attribute["value"].values())) for attribute in span["attributes"]}
        for line in (run / "traces.json").read_text().splitlines()
        for resource in json.loads(line)["resourceSpans"]
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
        if span["name"] == "llm_request"
    ]
    assert len(requests) == len(spans) == count
    for span in spans:
        request = requests.loc[span["gen_ai.request.id"]]
        assert request.ttft_ms == pytest.approx(span["gen_ai.latency.time_to_first_token"] * 1000, abs=1e-3)
        assert request.e2e_ms == pytest.approx(span["gen_ai.latency.e2e"] * 1000, abs=1e-3)
