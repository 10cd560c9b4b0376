import codecs
import gzip
import json

import pyarrow.parquet as pq
import pytest

from rollscope._base.words import say
from rollscope._prompts.convert import convert
from rollscope._workflow.discovery import SourceFile
from support.prompt_files import trainer_hash, write_prompts, write_rows

SYSTEM, USER = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}


def read(path, field="prompt", patterns=()):
    strings, problems = path.parent / "strings.parquet", path.parent / "problems.json"
    settings = {"prompt_field": field, "prompt_remove_patterns": patterns}
    convert(SourceFile(str(path), path.name, 0, ""), settings, strings, problems)
    return pq.read_table(strings).to_pydict(), json.loads(problems.read_bytes())


@pytest.mark.parametrize(
    ("value", "texts"),
    [
        ("Why?", ["Why?"]),
        (["Why?", "How?", "Why?"], ["Why?", "How?", "Why?"]),
        ([SYSTEM, USER, {"role": "assistant", "content": None}, USER | {"content": "And?"}], ["Why?"]),
        (USER, ["Why?"]),
        ([USER | {"content": [{"type": "image"}, {"type": "text", "text": "Why?"}]}], ["Why?"]),
        (" two\n\twords\u3000\u00a0求和\u2028 ", ["two words 求和"]),
        ("", [""]),
    ],
)
def test_each_shape_of_the_field_gives_its_strings(value, texts, tmp_path):
    strings, problems = read(write_prompts(tmp_path / "p.jsonl", [value]))

    assert (strings["text"], sum(strings["starts_row"]), problems) == (texts, 1, [])


def test_a_dotted_field_is_nested_unless_a_key_has_the_dot(tmp_path):
    path = write_rows(tmp_path / "p.jsonl", [{"a": {"b": "nested"}}, {"a.b": "flat"}])

    assert read(path, "a.b")[0]["text"] == ["nested", "flat"]


def test_the_hash_is_of_the_text_before_any_clean_up(tmp_path):
    raw = "abc  Think step by step.\nAnswer: 4"
    path = write_prompts(tmp_path / "p.jsonl", [raw, "abc"])
    strings, _ = read(path, patterns=[r"(?i)think step by step\.", r"(?m)^Answer:.*"])

    assert strings["text"] == ["abc", "abc"]
    assert strings["hash"] == [trainer_hash(raw), "ba7816bf8f01cfea414140de5dae2223"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{oops}", "not valid JSON"),
        (b'["Why?"]', "not a JSON object"),
        (b'{"question": "Why?"}', "no field `prompt`"),
        (b'{"prompt": null}', "neither a string"),
        (b'{"prompt": [101, 102]}', "neither a string"),
        (b'{"prompt": []}', "neither a string"),
        (b'{"prompt": [{"role": "system", "content": "Be brief."}]}', "no user message"),
        (b'{"prompt": "\\ud83d"}', "not valid UTF-8"),
        (b'{"prompt": "caf\xe9"}', "not valid UTF-8"),
    ],
)
def test_a_bad_line_is_listed_and_costs_no_other(line, cause, tmp_path):
    path = tmp_path / "p.jsonl"
    path.write_bytes(b'{"prompt": "a"}\n' + line + b'\n{"prompt": "b"}\n')
    strings, (problem,) = read(path)

    assert strings["text"] == ["a", "b"]
    assert (problem["kind"], problem["file"], problem["count"]) == ("bad_record", "p.jsonl", 1)
    assert cause in say(problem["message"])


def test_a_file_as_windows_and_pandas_save_it_gives_the_same(tmp_path):
    path = tmp_path / "p.jsonl.gz"
    path.write_bytes(gzip.compress(codecs.BOM_UTF8 + b'{"prompt": "a", "x": NaN}\r\n\r\n{"prompt": "b"}'))
    strings, problems = read(path)

    assert (strings["text"], problems) == (["a", "b"], [])


def test_a_cut_archive_keeps_what_came_before_the_cut(tmp_path):
    texts = [trainer_hash(str(number)) * 30 for number in range(12_000)]
    path = tmp_path / "p.jsonl.gz"
    path.write_bytes(gzip.compress(write_prompts(tmp_path / "p.jsonl", texts).read_bytes(), 1)[:-1000])
    strings, (problem,) = read(path)

    assert len(strings["text"]) > 10_000
    assert strings["text"] == texts[: len(strings["text"])]
    assert problem["kind"] == "unreadable_file"
