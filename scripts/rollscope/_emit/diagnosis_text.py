"""diagnosis.txt: the findings, then the figures behind them."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rollscope._base import atomic
from rollscope._emit import diagnosis_words as words

_WIDTH = 110
_ITERATIONS_SHOWN = 10
_WORDS = {
    "title": ("Why the rollouts were slow", "Rollout耗时诊断"),
    "overview": (
        "Iterations: {count:,}. Requests: {requests:,}. Rollouts took {total_s:,.1f} s in all.",
        "迭代 {count:,} 个，请求 {requests:,} 个，rollout共耗时 {total_s:,.1f} s。",
    ),
    "share": ("They were {:.0%} of the training steps.", "占训练步耗时的 {:.0%}。"),
    "findings": ("Findings, by estimated seconds lost", "结论（按估计损失的时间排序）"),
    "none": ("Nothing stands out in what the input shows.", "在现有数据中未发现明显问题。"),
    "try": ("Try: ", "建议："),
    "iterations": ("Iterations", "各次迭代"),
    "longest": (
        "The {} longest; tables/iterations has all.",
        "仅列出最长的 {} 个，全部见 tables/iterations。",
    ),
    "iteration_columns": (
        "Iteration|Duration s|Trajectories|Tail share|Waiting share|Reward|Critical trajectory",
        "迭代|时长 s|轨迹数|尾部占比|等待占比|奖励|关键轨迹",
    ),
    "critical": ("The critical trajectory's seconds, by phase", "关键轨迹各阶段耗时 (s)"),
    "what_if": ("What if: the estimated duration in seconds", "假设分析：估计的时长 (s)"),
    "what_if_columns": ("Iteration|Measured", "迭代|实测"),
    "floor": ("Tokens need", "token所需"),
    "tools": ("Slowest tools of iteration {}", "迭代 {} 中最慢的工具"),
    "tool_columns": ("Tool|Calls|Total s|Longest s", "工具|调用次数|总耗时 s|最长 s"),
    "missing": ("What the input can't show", "现有数据无法说明的内容"),
}

Summary = Mapping[str, Any]


def write(summary: str, output: str, language: str, further_sections: Iterable[str] = ()) -> None:
    """`further_sections` are finished texts, which optional branches of the workflow add at the end."""
    sections = ["\n".join(lines) for lines in _sections(atomic.read_json(summary), language)]
    atomic.write_text(output, "\n\n".join([*sections, *further_sections]).rstrip() + "\n")


def heading(title: str) -> list[str]:
    return [title, "-" * _width(title)]


def one_line(text: str) -> str:
    """Input text must not start a line of its own, or steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    cells = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(" " * (width - _width(cell)) + cell for cell, width in zip(row, widths, strict=True))


def _sections(summary: Summary, language: str) -> Iterator[list[str]]:
    say = {name: phrase[words.LANGUAGES.index(language)] for name, phrase in _WORDS.items()}
    timed = [each for each in summary["iterations"] if each["duration_s"] is not None]
    yield [say["title"], "=" * _width(say["title"]), _overview(summary, timed, say)]
    yield heading(say["findings"]) + (list(_findings(summary["findings"], say, language)) or [say["none"]])
    if timed:
        yield from _figures(timed, say, language)
    if summary["missing"]:
        yield [*heading(say["missing"]), *_missing(summary, language)]


def _overview(summary: Summary, timed: Sequence[Summary], say: Mapping[str, str]) -> str:
    line = say["overview"].format(
        count=len(summary["iterations"]),
        requests=summary["requests"]["total"],
        total_s=sum(each["duration_s"] for each in timed),
    )
    if stepped := [each for each in timed if each["rollout_share"] is not None]:
        rollouts_s = sum(each["rollout_share"] * each["train_step_s"] for each in stepped)
        line += " " + say["share"].format(rollouts_s / sum(each["train_step_s"] for each in stepped))
    return line


def _findings(findings: Sequence[Summary], say: Mapping[str, str], language: str) -> Iterator[str]:
    for rank, finding in enumerate(findings, 1):
        title, evidence, advice = words.describe(finding, language)
        iterations = words.describe_iterations(finding["iterations"], language)
        if rank > 1:
            yield ""
        yield one_line(f"{rank}. {title} [{finding['kind']}]")
        yield f"   {iterations}: {words.describe_cost(finding, language)}"
        yield paragraph(evidence, language, "   ")
        yield paragraph(say["try"] + advice, language, "   ")


def _figures(timed: Sequence[Summary], say: Mapping[str, str], language: str) -> Iterator[list[str]]:
    longest = sorted(timed, key=lambda each: -each["duration_s"])[:_ITERATIONS_SHOWN]
    shown = [each for each in timed if any(each is other for other in longest)]
    note = [say["longest"].format(len(shown))] if len(shown) < len(timed) else []
    rows = [
        [
            _label(each),
            _number(each["duration_s"]),
            f"{each['trajectories']:,}",
            _number(each["tail_share"], ".0%"),
            _number(each["waiting_share"], ".0%"),
            _number(each["mean_reward"], ".3g"),
            each["critical_app_id"] or "-",
        ]
        for each in shown
    ]
    yield [*heading(say["iterations"]), *note, *table(say["iteration_columns"].split("|"), rows)]

    first_columns = say["what_if_columns"].split("|")
    if paths := [each for each in shown if each["critical_path_s"]]:
        rows = [[_label(each), *map(_number, each["critical_path_s"].values())] for each in paths]
        yield [*heading(say["critical"]), *table([first_columns[0], *paths[0]["critical_path_s"]], rows)]

    no_queue, *others = shown[0]["what_if_s"]
    rows = [
        [
            _label(each),
            *map(_number, (each["duration_s"], each["what_if_s"][no_queue], each["no_queue_floor_s"])),
            *(_number(each["what_if_s"][name]) for name in others),
        ]
        for each in shown
    ]
    caveat = paragraph(words.what_if_caveat(language), language)
    yield [*heading(say["what_if"]), *table([*first_columns, no_queue, say["floor"], *others], rows), caveat]

    if tools := longest[0]["slowest_tools"]:
        rows = [[t["tool"], f"{t['calls']:,}", _number(t["total_s"]), _number(t["longest_s"])] for t in tools]
        yield [
            *heading(say["tools"].format(_label(longest[0]))),
            *table(say["tool_columns"].split("|"), rows),
        ]


def _missing(summary: Summary, language: str) -> Iterator[str]:
    for missing in summary["missing"]:
        title, consequence, advice = words.describe_missing(missing, language)
        if len(missing["keys"]) < len(summary["iterations"]):
            title += f" ({words.describe_iterations(missing['iterations'], language)})"
        yield "- " + paragraph(f"{title}: {consequence} {advice}", language, "  ").lstrip()


def _label(iteration: Summary) -> str:
    return str(iteration["iteration"]) + (f" ({iteration['attempt']})" if iteration["attempt"] > 1 else "")


def _number(value: float | None, form: str = ",.1f") -> str:
    return "-" if value is None else format(value, form)


def paragraph(text: str, language: str, indent: str = "") -> str:
    """Chinese has no spaces to break at, and is left to the viewer."""
    if language == "zh":
        return indent + one_line(text)
    return textwrap.fill(
        one_line(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
