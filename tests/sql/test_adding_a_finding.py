"""docs/adding-a-finding.md, followed to the letter on a copy of the pipeline's files."""

import re
import shutil
import tomllib

import pytest

from rollscope._base import pipeline_files, sql
from rollscope._diagnose.diagnosis import settings_used
from support.components import ROOT
from support.diagnosing import diagnose_steps
from support.timed_steps import step

# A code block, and the path that ends the sentence before it.
BLOCK = re.compile(r"`([\w/.]+)`:\n\n```(sql|diff)\n(.*?)```", re.DOTALL)
RECIPE = (ROOT / "docs" / "adding-a-finding.md").read_text(encoding="utf-8")


@pytest.fixture
def recipe_applied(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "workflow", tmp_path / "workflow")
    shutil.copy(ROOT / "config.yaml", tmp_path)
    for name, language, code in BLOCK.findall(RECIPE):
        path = tmp_path / name
        if language == "diff":
            context, added = (line[1:] for line in code.splitlines(keepends=True))
            assert path.read_text().count(context) == 1
            code = path.read_text().replace(context, context + added)
        path.write_text(code)
    for name in ("SQL", "SCHEMAS", "DEFAULT_SETTINGS"):
        monkeypatch.setattr(pipeline_files, name, tmp_path / getattr(pipeline_files, name).relative_to(ROOT))
    sql.text.cache_clear()
    yield
    sql.text.cache_clear()


def test_the_recipe_adds_a_what_if_and_a_finding(recipe_applied):
    found = diagnose_steps([step("a", decode=1, env=12)])
    finding = found.only("slow_tool_calls")
    assert (finding["cost_s"], finding["evidence"]) == (6, {"p95_s": 12})
    assert "slow_tool_call_s" in settings_used()

    labels, words = map(tomllib.loads, re.findall(r"```toml\n(.*?)```", RECIPE, re.DOTALL))
    assert [found.iterations[0]["what_if_s"][change] for change in labels] == [7]
    (sentence,) = words["findings"][finding["kind"]]["evidence"]
    assert sentence.format(**finding["evidence"]) == "One call in twenty took 12.0 s or more."
