"""request_statistics_enhanced_report.txt: the legacy analyser's five sections, in English or Chinese."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from rollscope._base import atomic
from rollscope._emit.enhanced_csv import LEGACY_NAMES

# The Chinese headings and labels are those of the legacy report, which people's scripts look for.
_WORDS = {
    "title": ("vLLM performance report", "VLLM性能分析报告"),
    "generated": ("Generated", "生成时间"),
    "run_dir": ("Run directory", "数据源目录"),
    "overview": ("1. Overview", "1. 数据概览"),
    "requests": ("Requests", "总请求数"),
    "matched": ("Requests with an engine record", "匹配VLLM数据的请求"),
    "client_timed": ("Requests timed from the client, not by the engine", "由客户端而非引擎计时的请求"),
    "tpot": ("2. TPOT (time per output token)", "2. TPOT (Time Per Output Token) 分析"),
    "tpot_mean": ("Mean TPOT", "平均TPOT"),
    "tpot_p50": ("Median TPOT", "TPOT中位数"),
    "tpot_min": ("Minimum TPOT", "TPOT最小值"),
    "tpot_max": ("Maximum TPOT", "TPOT最大值"),
    "tpot_std": ("TPOT standard deviation", "TPOT标准差"),
    "categories": ("Requests by TPOT", "TPOT分类统计"),
    "phases": ("3. Time by phase (ms)", "3. 各阶段耗时分析 (毫秒)"),
    "phase_columns": ("Phase|Mean|Median|P95", "阶段|平均|中位数|P95"),
    "throughput": ("4. Throughput", "4. 吞吐量分析"),
    "per_request": (
        "The first three rates are per request: its output tokens over its own latency.",
        "前三项按单个请求计算：该请求的输出token数除以其总耗时。",
    ),
    "rate_mean": ("Mean throughput", "平均吞吐量"),
    "rate_p50": ("Median throughput", "中位数吞吐量"),
    "rate_max": ("Peak throughput", "峰值吞吐量"),
    "rate_total": ("Total throughput of all engines during rollouts", "总吞吐量 (rollout期间所有引擎合计)"),
    "rate_unit": ("tokens/s", "tokens/秒"),
    "engines": ("5. Engines, by mean TPOT", "5. 按处理节点的性能排名"),
    "engine_columns": (
        "Address|Mean TPOT|Requests|Mean latency|Mean concurrency",
        "地址|平均TPOT|请求数|平均总耗时|平均并发数",
    ),
    "engine_note": (
        "Only requests with a TPOT count. A busier engine has a higher TPOT without being slower.",
        "仅统计有TPOT的请求。并发更高的引擎TPOT更高，但不一定更慢。",
    ),
}

_Words = Mapping[str, str]
_Figures = Mapping[str, Any]


def write(statistics_path: str, summary_path: str, output: str, language: str, run_dir: str) -> None:
    words = {name: chinese if language == "zh" else english for name, (english, chinese) in _WORDS.items()}
    statistics = atomic.read_json(statistics_path)
    requests = atomic.read_json(summary_path)["requests"]
    sections = {
        "overview": _overview(words, requests),
        "tpot": _tpot(words, statistics, requests["total"]),
        "phases": _phases(words, statistics["metrics"]),
        "throughput": _throughput(words, statistics),
        "engines": _engines(words, statistics["engines"]),
    }
    lines = ["=" * 70, words["title"], "=" * 70, ""]
    lines += [f"{words['generated']}: {datetime.now():%Y-%m-%d %H:%M:%S}", f"{words['run_dir']}: {run_dir}"]
    for heading, body in sections.items():
        lines += ["", words[heading], "-" * 40, *body]
    atomic.write_text(output, "".join(f"{line.rstrip()}\n" for line in lines))


def _overview(words: _Words, requests: _Figures) -> Iterator[str]:
    yield f"{words['requests']}: {requests['total']:,}"
    yield f"{words['matched']}: {_share(requests['with_engine_record'], requests['total'])}"
    if requests["client_timed"]:
        yield f"{words['client_timed']}: {_share(requests['client_timed'], requests['total'])}"


def _tpot(words: _Words, statistics: _Figures, total: int) -> Iterator[str]:
    for figure in ("mean", "p50", "min", "max", "std"):
        yield f"{words[f'tpot_{figure}']}: {_number(statistics['metrics']['tpot_ms'][figure])} ms/token"
    yield from ("", f"{words['categories']}:")
    for category, count in statistics["by_tpot_category"].items():
        yield f"  {category}: {_share(count, total)}"


def _phases(words: _Words, metrics: _Figures) -> Iterator[str]:
    row = "{:<25} {:<10} {:<10} {}".format
    yield from (row(*words["phase_columns"].split("|")), "-" * 60)
    for metric in ("queue_ms", "prefill_ms", "decode_ms"):
        yield row(
            LEGACY_NAMES[metric], *(_number(metrics[metric][figure]) for figure in ("mean", "p50", "p95"))
        )


def _throughput(words: _Words, statistics: _Figures) -> Iterator[str]:
    yield words["per_request"]
    rates = statistics["metrics"]["tokens_per_second"] | {"total": statistics["total_tokens_per_second"]}
    for figure in ("mean", "p50", "max", "total"):
        yield f"{words[f'rate_{figure}']}: {_number(rates[figure])} {words['rate_unit']}"


def _engines(words: _Words, engines: list[_Figures]) -> Iterator[str]:
    row = "{:<25} {:<12} {:<10} {:<12} {}".format
    yield from (row(*words["engine_columns"].split("|")), "-" * 80)
    for engine in engines:
        tpot, latency, concurrency = (
            _number(engine[f"mean_{name}"]) for name in ("tpot_ms", "e2e_ms", "concurrency")
        )
        yield row(engine["address"], tpot, engine["rated_requests"], latency, concurrency)
    yield from ("", words["engine_note"])


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2f}"


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / max(total, 1):.1%})"
