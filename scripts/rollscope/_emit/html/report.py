"""The html_report job."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from rollscope._base import atomic, layout
from rollscope._base.sql import Row
from rollscope._emit.html import size_budget
from rollscope._emit.html.content import content, duration
from rollscope._emit.html.histograms import histograms
from rollscope._measure.charts import Charts

_PAGE = Path(__file__).parent / "page"
_CAUSES_OF_A_KIND = 10


def write_report(
    summary_path: str, problems_path: str, chart_paths: Sequence[str], output: str, language: str
) -> None:
    """`chart_paths` are in the order of the summary's iterations; those of unplaced requests may follow."""
    charts = [msgspec.json.decode(Path(path).read_bytes(), type=Charts) for path in chart_paths]
    variables = content(atomic.read_json(summary_path), language)
    variables |= {"problems": _problems(problems_path), "layout": layout}
    variables["run"]["histograms"] = histograms(part["latencies"] for part in charts)

    template = _template()
    iterations = variables["run"]["iterations"]
    room = size_budget.PAGE_BYTES - len(template.render(variables).encode(errors="replace"))
    sizes = [len(part["detail"]) for part in charts[: len(iterations)]]
    for index in size_budget.those_that_fit(sizes, [row["duration_s"] or 0 for row in iterations], room):
        iterations[index]["detail"] = charts[index]["detail"]
    atomic.write_text(output, template.render(variables))


def _problems(path: str) -> list[Row]:
    """One row for each cause, with its first file."""
    by_kind: dict[str, dict[str, Row]] = defaultdict(dict)
    with Path(path).open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            cause = by_kind[row["kind"]].setdefault(row["message"], row | {"count": 0, "more_files": -1})
            cause["count"] += int(row["count"])
            cause["more_files"] += 1
    commonest_first = (sorted(causes.values(), key=lambda row: -row["count"]) for causes in by_kind.values())
    return [cause for causes in commonest_first for cause in causes[:_CAUSES_OF_A_KIND]]


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["duration"] = duration
    environment.globals["asset"] = lambda name: Markup((_PAGE / name).read_text(encoding="utf-8"))
    return environment.get_template("report.html.jinja")
