"""Damaged files and values cost as little as they can, and are listed."""

import gzip

import pytest

from rollscope._base.errors import RollscopeError
from support.handmade import (
    MATCHED,
    NO_ENGINE_METRICS,
    T0,
    Call,
    assert_request,
    ids,
    logged,
    marked,
    placement,
    problems_of,
    trajectory,
    write,
    write_app_stats,
    write_both_sides,
    write_dump,
)
from support.jobs import run_jobs
from support.pipeline import analyse, attempt

UNREADABLE = {
    "app_stats_iter_2.json": b'{"iteration": 2, "applications": {"a": {"requ',
    "app_stats_iter_3.json": b"",
    "vllm_schedule_1_7002_0.json": b"[1, 2]",
    "vllm_schedule_2_7002_0.json": b"\x00\xff" * 100,
    "vllm_schedule_3_7002_0.json": b'{"request": {"a": {"x": ' + b"[" * 100_000,
    "vllm_schedule_4_7002_0.json.gz": gzip.compress(b'{"request": {}}')[:-6],
    "request_statistics.csv": b"no,header\nat,all\n",
    "steps.jsonl": b"not json\n",
}
BAD_FINISH_TICKS = {
    "null": None,
    "nan": float("nan"),
    "a_list": [1],
    "a_word": "soon",
    "negative": -5,
    "milliseconds": T0 * 1000,
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    run = tmp_path_factory.mktemp("damage")
    for name, content in UNREADABLE.items():
        (run / name).write_bytes(content)
    stats = [Call(name).stats() for name in [*BAD_FINISH_TICKS, "as_text"]]
    write_app_stats(run, 1, [*stats, Call("bad_agent_tick").stats(env_end_tick={}), ("no_record", 5)])
    dumped = [Call(name).dumped(finish_tick=tick) for name, tick in BAD_FINISH_TICKS.items()]
    write_dump(
        run,
        [
            *dumped,
            Call("as_text").dumped(finish_tick=f"{T0 + 2.91}", output_len="41"),
            Call("bad_agent_tick").dumped(),
        ],
    )
    (run / "driver.log").write_bytes(
        b"\xff\xfe\x00 noise\n"
        + (marked(1, logged(trajectory("logged"))) + Call("cut", at=100).router_line()[:-30]).encode()
    )
    return analyse(run)


def test_each_unreadable_file_is_listed_once_with_a_cause(result):
    rows = [row for row in result.problems if row["kind"] == "unreadable_file"]
    assert sorted(row["file"] for row in rows) == sorted(UNREADABLE)
    assert all(row["message"] for row in rows)
    assert f"{len(UNREADABLE)} unreadable_file" in result.printed


def test_the_other_files_are_read(result):
    names = [*BAD_FINISH_TICKS, "as_text", "bad_agent_tick"]
    assert placement(result) == {(1, 1): ids(map(Call, names), trajectory("logged"))}


@pytest.mark.parametrize("name", BAD_FINISH_TICKS)
def test_a_bad_engine_value_costs_only_itself(result, name):
    assert_request(
        result, f"{name}--0", MATCHED, status="unfinished", decode_ms=None, tpot_ms=None, e2e_ms=None
    )


def test_a_bad_agent_value_costs_only_itself(result):
    assert_request(result, "bad_agent_tick--0", MATCHED, env_ms=None, env_start_tick=T0 + 3)


def test_a_number_written_as_text_costs_nothing(result):
    assert_request(result, "as_text--0", MATCHED)
    assert result.summary["problems"]["repaired_value"] == 2


def test_skipped_values_and_records_are_counted(result):
    assert result.summary["problems"]["bad_value"] == 6
    skipped = {file: count for file, count, _ in problems_of(result, "bad_record") if file != "steps.jsonl"}
    assert skipped == {f"app_stats_iter_1_{T0}.json": 1, "driver.log": 1}


def test_the_summary_has_the_counts_of_problems_csv(result):
    assert list(result.problems[0]) == ["kind", "file", "count", "example", "message"]
    kinds = {row["kind"] for row in result.problems}
    assert result.summary["problems"] == {
        kind: sum(count for _, count, _ in problems_of(result, kind)) for kind in kinds
    }


def test_strict_fails_on_every_run_until_the_file_is_whole(tmp_path):
    write_both_sides(tmp_path, 1, [Call("a")])
    (dump,) = tmp_path.glob("vllm_schedule*")
    whole = dump.read_text()
    dump.write_text(whole[:-9])
    write(tmp_path / "rollscope.yaml", "strict: true\n")

    for _ in range(2):
        result = attempt(tmp_path)
        assert result.status != 0
        assert "1 unreadable_file" in result.printed
        assert "Traceback" not in result.printed
        assert_request(result, "a--0", NO_ENGINE_METRICS, llm_ms=2920)

    dump.write_text(whole)
    result = analyse(tmp_path)
    assert_request(result, "a--0", MATCHED)
    assert result.problems == []


def test_a_run_with_nothing_readable_fails_with_the_cause(tmp_path):
    write(tmp_path / "app_stats_iter_1.json", '{"iteration": 1, "appl')
    result = attempt(tmp_path)

    assert result.status != 0
    (line,) = (line for line in result.printed.splitlines() if "app_stats_iter_1.json" in line)
    assert "cut short" in line
    assert "Traceback" not in result.printed


def test_a_run_whose_files_hold_no_record_says_so(tmp_path):
    write_app_stats(tmp_path, 1, [])
    with pytest.raises(RollscopeError, match=r"app_stats_iter_1.*no record"):
        run_jobs(tmp_path)
