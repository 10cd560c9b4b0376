import gzip
import json

import pytest

from rollscope._formats.reading import json_document
from rollscope._formats.reading.contract import UnreadableError
from support import reader_driver
from support.components import ROOT

FIELDS = {
    "add_tick": 1798193614.5842953,
    "schedule_tick": 0,
    "prefill_done_tick": 1798193615.4450326,
    "finish_tick": 1798193615.445629,
    "prompt_len": 40,
    "output_len": 1,
}
DUMP = json.dumps({"timestamp": 1.5, "request": {"a": {"request_id": "", **FIELDS}, "b": FIELDS}}, indent=2)
ROWS = [{"kind": "engine", "raw_id": name, "engine_name": "pid:7001", **FIELDS} for name in "ab"]


@pytest.fixture
def read(tmp_path):
    return lambda content, name="vllm_schedule_0_7001_17.json": reader_driver.read(
        "dump", tmp_path / name, content
    )


def with_value(field, literal):
    return json.dumps({"request": {"a": FIELDS | {field: "?"}, "b": FIELDS}}).replace('"?"', literal)


def test_the_example_is_read_exactly():
    results = {
        path: reader_driver.read("dump", path) for path in ROOT.glob("example/logs/**/vllm_schedule_*.json")
    }
    assert sum(len(result.rows) for result in results.values()) == 91
    for path, result in results.items():
        written = json.loads(path.read_text())["request"]
        assert result.column("raw_id") == list(written)
        assert result.problems == []
        for field in FIELDS:
            assert result.column(field) == [request[field] for request in written.values()]


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        ("vllm_schedule_3_0.json", "pid:0"),
        ("vllm_schedule_001.json", "pid:unknown"),
        ("vllm_schedule_2_88_1798193638.json", "pid:88"),
        ("it's {a} [b] 中*.json", "pid:unknown"),
    ],
)
def test_the_engine_is_named_by_the_pid_in_the_file_name(read, name, engine):
    assert read(DUMP, name).column("engine_name") == [engine, engine]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bom_and_crlf_change_nothing(read, encoding):
    assert read(DUMP.replace("\n", "\r\n").encode(encoding)) == reader_driver.Result(ROWS, [])


def test_gzip(read):
    assert read(gzip.compress(DUMP.encode()), "vllm_schedule_0_7001.json.gz").rows == ROWS
    with pytest.raises(OSError, match="Truncated"):
        read(gzip.compress(DUMP.encode())[:-20], "vllm_schedule_0_7001.json.gz")


def test_a_dump_without_requests_is_fine(read):
    assert read('{"request": {}}') == reader_driver.Result([], [])


@pytest.mark.parametrize("field", ["finish_tick", "output_len"])
@pytest.mark.parametrize(
    "literal",
    ["NaN", "Infinity", "-Infinity", "1e999", "-1", "1798193615445", "true", "[1]", "{}", '"soon"', '"NaN"',
     '""', r'"\ud800"', str(2**70), pytest.param("9" * 400, id="long"),
     pytest.param("9" * 5000, id="longer")],
)  # fmt: skip
def test_a_bad_value_costs_only_itself(read, field, literal):
    result = read(with_value(field, literal))
    assert result.rows == [{name: value for name, value in ROWS[0].items() if name != field}, ROWS[1]]
    assert result.counts == {"bad_value": 1}
    assert field in result.messages


@pytest.mark.parametrize(
    ("field", "literal", "value", "counts"),
    [
        ("finish_tick", '"1798193615.445629"', 1798193615.445629, {"repaired_value": 1}),
        ("output_len", '" 12"', 12, {"repaired_value": 1}),
        ("output_len", "12.0", 12, {}),
        ("output_len", "12.5", None, {"bad_value": 1}),
        ("output_len", "null", None, {}),
        ("request_id", "NaN", None, {}),
    ],
)
def test_values_that_are_repaired_or_unknown(read, field, literal, value, counts):
    result = read(with_value(field, literal))
    assert (result.rows[0].get(field), result.rows[1], result.counts) == (value, ROWS[1], counts)


def test_unusable_records_are_counted_exactly(read):
    result = read(json.dumps({"request": {"x": None, "a": FIELDS, "y": [1], "": FIELDS, "\ud800": FIELDS}}))
    assert result.rows == ROWS[:1]
    assert result.counts["bad_record"] == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (" \n", "is empty"),
        (DUMP[:-30], "cut short"),
        (DUMP + DUMP, "not valid JSON"),
        (b"\xff\xfe\x00", "not text|not valid JSON"),
        ("[]", "not a JSON object"),
        ('{"request": []}', "no `request` that is a JSON object"),
        ('{"applications": {}}', "no `request` that is a JSON object"),
        ('{"request": {}, "x": ' + "[" * 200_000 + "]" * 200_000 + "}", "nested more deeply"),
    ],
    ids=range(9),
)
def test_an_unreadable_file_names_its_cause(read, content, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(content)


def test_the_size_limit_holds_after_gunzip(read, monkeypatch):
    monkeypatch.setattr(json_document, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(UnreadableError, match="more than 1 MiB"):
        read(gzip.compress(DUMP.encode() + b" " * 2**20), "vllm_schedule_0_1.json.gz")
