import json
import shutil
import subprocess
import sys

import pytest

from support.components import ROOT
from support.pipeline import analyse, attempt
from support.prompt_files import mtimes, outputs, trainer_hash, write_prompts


def build(run_dir, *arguments, **settings):
    result = attempt(run_dir, *arguments, **{"prompts": "data/*.jsonl"} | settings)
    assert result.status == 0, result.printed
    return result


def counts(result):
    table = result.table("prompts")
    return list(zip(table.text, table["count"], strict=True))


def test_the_table_has_each_cleaned_text_once_in_order(tmp_path):
    write_prompts(tmp_path / "data/a.jsonl", ["a dog, in 4k", ["a  dog", "猫", "Zebra"]])
    write_prompts(tmp_path / "data/{b} '1'.jsonl", ["a dog, in 4k", "'); DROP TABLE strings; --"])
    (tmp_path / "rollscope.yaml").write_text("prompt_remove_patterns: [', in \\d+k']")
    result = build(tmp_path)
    table = result.table("prompts")

    assert counts(result) == [
        ("", 0),
        ("'); DROP TABLE strings; --", 1),
        ("Zebra", 1),
        ("a dog", 3),
        ("猫", 1),
    ]
    assert list(table.hashes[3]) == sorted(map(trainer_hash, ["a dog, in 4k", "a  dog"]))
    assert list(table.text[table.is_null_prompt]) == [""]
    assert "4 rows, 6 strings, 4 distinct strings" in result.printed


def test_only_new_files_are_read_and_the_result_is_that_of_a_fresh_run(tmp_path):
    write_prompts(tmp_path / "run/data/kept.jsonl", ["kept", "blank"])
    build(tmp_path / "run")
    read_before = mtimes(tmp_path / "run/analysis/.rollscope/prompts/files")

    added = write_prompts(tmp_path / "run/data/added.jsonl", ["added", "kept"])
    result = build(tmp_path / "run", null_prompt="blank")
    assert counts(result) == [("added", 1), ("blank", 1), ("kept", 2)]
    assert read_before.items() < mtimes(result.out_dir / ".rollscope/prompts/files").items()
    fresh = build(tmp_path / "run", out_dir=tmp_path / "fresh", null_prompt="blank")
    assert outputs(fresh.out_dir) == outputs(result.out_dir)

    added.unlink()
    assert counts(build(tmp_path / "run", null_prompt="null")) == [("blank", 1), ("kept", 1)]
    assert mtimes(result.out_dir / ".rollscope/prompts/files") == read_before


def test_the_setting_adds_to_a_run_and_leaves_nothing_behind(tmp_path):
    data = write_prompts(tmp_path / "p.jsonl", ["a"])
    data.write_text(data.read_text() + "oops\n")
    out_dir = tmp_path / "out"
    plain = analyse(ROOT / "example", out_dir=out_dir)
    records, files, per_iteration = plain.summary["records"], outputs(out_dir), mtimes(out_dir, "*iter_*")

    result = attempt(ROOT / "example", out_dir=out_dir, prompts=data, strict=True)
    assert result.status == 1
    assert "input was lost: 1 bad_record" in result.printed
    assert (result.summary["records"], result.summary["problems"]["bad_record"]) == (records, 1)
    assert [row["example"] for row in result.problems if row["kind"] == "bad_record"] == ["oops"]
    assert counts(result) == [("", 0), ("a", 1)]
    assert "None has a prompt's hash" in (out_dir / "diagnosis.txt").read_text(encoding="utf-8")

    (out_dir / "text_table").mkdir()
    (out_dir / "text_table/index.parquet").write_bytes(b"costly")
    analyse(ROOT / "example", out_dir=out_dir)
    assert outputs(out_dir) == files | {"text_table/index.parquet": b"costly"}
    assert mtimes(out_dir, "*iter_*") == per_iteration


def test_prompts_may_come_before_the_first_rollout_and_outlast_the_last(tmp_path):
    data = write_prompts(tmp_path / "data/p.jsonl", ["a"])
    data.write_text(data.read_text() + "oops\n")
    (tmp_path / "train.log").write_text("Loading checkpoint shards\n")
    early = attempt(tmp_path, prompts="data/*.jsonl", strict=True)
    assert (early.status, early.summary["problems"], len(early.problems)) == (1, {"bad_record": 1}, 1)
    before = outputs(early.out_dir)

    shutil.copytree(ROOT / "example/logs", tmp_path / "logs")
    assert build(tmp_path).summary["requests"]["total"] == 91

    shutil.rmtree(tmp_path / "logs")
    assert outputs(build(tmp_path).out_dir) == before
    assert "no request could be read" in attempt(tmp_path).printed


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prompts": "[data/*.jsonl, valid/*.jsonl]"}, "no file matches valid/*.jsonl in {run_dir}."),
        ({"prompts": "data"}, "That is a folder: try data/*.jsonl"),
        ({"prompt_field": "question"}, "A line has no field `question` (the setting prompt_field)"),
        ({"prompt_remove_patterns": "(4k"}, "'(4k' is not a regular expression"),
    ],
)
def test_a_wrong_setting_is_explained(settings, message, tmp_path):
    write_prompts(tmp_path / "data/p.jsonl", ["a"])
    result = attempt(tmp_path, **{"prompts": "data/*.jsonl"} | settings)

    assert result.status == 1
    assert message.format(run_dir=tmp_path) in result.printed
    assert "Traceback" not in result.printed


def test_a_dry_run_lists_the_texts_and_their_size_with_no_weights_at_hand(tmp_path):
    write_prompts(tmp_path / "data/p.jsonl", ["a  cat", "a dog", "a cat"])
    (tmp_path / "umt5").mkdir()
    (tmp_path / "umt5/config.json").write_text(json.dumps({"model_type": "umt5", "d_model": 4096}))
    result = build(tmp_path, "text_table", "-n", text_encoder="umt5")

    assert "new       ''\nnew       'a cat'\nnew       'a dog'\n" in result.printed
    assert "3 new of 3 texts: 12.6 MB in bfloat16, each [512, 4096]" in result.printed
    assert outputs(result.out_dir) == {}


def test_without_the_extra_the_target_says_what_to_install(tmp_path):
    write_prompts(tmp_path / "data/p.jsonl", ["a"])
    hide_torch = "import sys; sys.modules['torch'] = None; import rollscope.text_table, rollscope.__main__"
    arguments = ["run", tmp_path, "text_table", "--config", "prompts=data/p.jsonl", "text_encoder=t5"]
    result = subprocess.run([sys.executable, "-c", hide_torch, *arguments], capture_output=True, text=True)

    assert result.returncode == 1
    assert result.stderr.endswith("pip install '.[embed]'\n")
    assert "Traceback" not in result.stderr
