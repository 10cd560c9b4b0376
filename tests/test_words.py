"""The locale files, and the rules by which a finding's block becomes text."""

import re
from string import Formatter
from types import SimpleNamespace

import pytest

from rollscope._base.pipeline_files import SQL
from rollscope._base.words import LANGUAGES, locale
from rollscope._emit import closing_lines
from rollscope._emit.diagnosis_words import describe, describe_iterations
from support.handmade import write_lines
from support.pipeline import analyse
from support.timed_steps import step

FINDING_QUERIES = {path.stem: path for path in SQL.glob("diagnose/findings/*.sql")}


def fields_by_key(words, path=()):
    """Each text's fields with their formats. A condition counts as a field."""
    if isinstance(words, str):
        text = f"{{{words}}}" if path[-1] in ("if", "unless") else words
        return {path: {(name, form) for _, name, form, _ in Formatter().parse(text) if name is not None}}
    parts = words.items() if isinstance(words, dict) else enumerate(words)
    return {key: fields for name, part in parts for key, fields in fields_by_key(part, (*path, name)).items()}


def finding(kind, subject=None, **evidence):
    where = {"iterations": [4, 5, 6], "keys": ["4", "5", "6"]}
    return {"kind": kind, "subject": subject, **where, "cost_s": 12.34, "evidence": evidence}


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_every_language_has_the_same_keys_and_fields(language):
    assert fields_by_key(locale(language)) == fields_by_key(locale("en"))


def test_every_finding_has_a_block_whose_fields_its_query_names():
    blocks = locale("en")["findings"]
    assert blocks.keys() == FINDING_QUERIES.keys()
    for kind, block in blocks.items():
        assert block.keys() >= {"title", "evidence", "advice"}
        known = {"last_key", *re.findall(r"\w+", FINDING_QUERIES[kind].read_text())}
        known.update(*block.get("subjects", {}).values())
        assert {name for fields in fields_by_key(block).values() for name, _ in fields} <= known, kind


def test_a_new_finding_needs_only_its_block(monkeypatch):
    block = {
        "title": "Calls failed",
        "title_with_subject": "Calls to {subject} failed",
        "evidence": ["{failed} failed.", "Retries took {retries_s:time}.", "Errors: {errors}."],
        "items": {"errors": "{name} ({count})"},
        "advice": "Mend them.",
    }
    monkeypatch.setitem(locale("en")["findings"], "failed_calls", block)
    errors = [{"name": "{0}", "count": 2}, {"name": "timeout", "count": 1}]

    assert describe(finding("failed_calls", "web", failed=3, retries_s=968.2, errors=errors), "en") == (
        "Calls to web failed",
        "3 failed. Retries took 968 s. Errors: {0} (2), timeout (1).",
        "Mend them.",
        "iterations 4-6",
        "about 12.3 s lost",
    )
    bare = finding("failed_calls", failed=0, retries_s=None, errors=None)
    assert describe(bare, "en")[:2] == ("Calls failed", "0 failed.")


def test_a_regression_is_worded_by_its_subject():
    rest = {"from_key": "4", "duration_before_s": 60, "duration_after_s": 90}
    slower = finding("regression", "decode", before=0.0215, after=1.25, is_ongoing=False, **rest)
    longer = finding(
        "regression", "outputs", before=100, after=150, is_ongoing=True, only_longer_outputs=True, **rest
    )

    assert describe(slower, "en")[:3] == (
        "From iteration 4, decode was slower",
        "Decode time per output token rose from 21.5 ms to 1.25 s, so the same work took longer. "
        "The average rollout went from 60.0 s to 90.0 s. It recovered after iteration 6.",
        "Find what changed at that iteration: a restart, a setting, a host or the data.",
    )
    assert describe(longer, "en")[1:3] == (
        "Tokens per reply rose from 100 to 150. The average rollout went from 60.0 s to 90.0 s. "
        "Only the outputs grew: no phase got slower per token or per call.",
        "The policy or the data changed, not the system. If the reward did not rise too, penalise length.",
    )


def test_iterations_are_listed_as_ranges():
    assert describe_iterations([3], "en") == "iteration 3"
    assert describe_iterations([1, 2, 3, 7], "en") == "iterations 1-3, 7"
    assert describe_iterations(range(1, 20, 2), "en") == "iterations 1, 3, 5, 7, 9, 11 and 4 more"


def test_closing_lines_and_problems_follow_the_language_and_the_summary_does_not(tmp_path, monkeypatch):
    agent_only = dict.fromkeys(("add_tick", "schedule_tick", "prefill_done_tick", "finish_tick"))
    write_lines(tmp_path / "steps.jsonl", [step("a", decode=1, env=9), step("b", decode=1) | agent_only])
    english = analyse(tmp_path)
    (problem,) = english.problems
    assert "Read      1 steps file: 1 iteration\nMatched   1 of 2 requests" in english.printed
    assert problem["message"].startswith("No engine has a record")

    chinese = analyse(tmp_path, language="zh")
    assert "读取      1 个steps文件: 1 个迭代\n匹配      2 个请求中有 1 个" in chinese.printed
    assert "结论      env_bound: 工具调用拖慢了rollout" in chinese.printed
    assert chinese.problems == [problem | {"message": locale("zh")["run_problems"]["no_engine_record"]}]
    assert chinese.summary == english.summary

    monkeypatch.setattr(closing_lines, "formats", lambda: {"toy": SimpleNamespace(noun="toy file")})
    settings = {"out_dir": english.out_dir, "language": "en"}
    read, *_ = closing_lines.closing_lines(english.summary | {"sources": {"toy": 2}}, settings)
    assert read == "Read      2 toy files: 1 iteration"
