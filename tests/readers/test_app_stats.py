import gzip
import json

import pytest

from rollscope._formats.reading.contract import UnreadableError
from support import reader_driver
from support.components import ROOT

TICKS = {
    "vllm_start_tick": 1798193614.5780153,
    "route_tick": 1798193614.5780203,
    "vllm_end_tick": 1798193616.9655588,
    "env_start_tick": 1798193616.9655697,
    "env_end_tick": 1798193617.0266464,
}
REQUEST = {"request_id": "cmpl-007--2-0", "address": "h:1", "step_idx": 2, "prompt_len": 3, **TICKS}
ROW = {
    "kind": "step",
    "raw_id": "cmpl-007--2-0",
    "app_id": "007",
    "step": 2,
    "address": "h:1",
    "iteration": 4,
    "app_order": 0,
    "agent_prompt_len": 3,
    **TICKS,
}
UNSENT = REQUEST | dict.fromkeys(TICKS, 0) | {"route_tick": 1798193618.5, "address": "", "step_idx": 0}


@pytest.fixture
def read(tmp_path):
    def read(*requests, name="app_stats_iter_4_1798193638.json", **fields):
        content = json.dumps({"applications": {"007": {"requests": requests}}} | fields).encode()
        content = gzip.compress(content) if name.endswith(".gz") else content
        return reader_driver.read("app_stats", tmp_path / name, content)

    return read


def test_the_example_is_read_exactly():
    results = [
        reader_driver.read("app_stats", path) for path in sorted(ROOT.glob("example/logs/**/app_stats_*"))
    ]
    assert sum(len(result.rows) for result in results) == 91
    assert [set(result.column("iteration")) for result in results] == [{1}, {2}, {3}]
    assert all(
        set(result.column("app_order")) == set(range(12)) and not result.problems for result in results
    )
    assert {name: results[0].rows[0][name] for name in TICKS} == TICKS


@pytest.mark.parametrize("name", ["app_stats_iter_4.json", "app_stats_iter_4_1798193638.json.gz"])
def test_a_request(read, name):
    assert read(REQUEST, name=name) == reader_driver.Result([ROW], [])


def test_each_request_carries_its_application(read):
    applications = {
        "b": {"requests": [REQUEST, REQUEST], "trajectory_id": "t"},
        "idle": {"requests": None},
        "a": {"requests": [REQUEST]},
    }
    result = read(applications=applications)
    assert result.column("app_id") == ["b", "b", "a"]
    assert result.column("app_order") == [0, 0, 2]
    assert result.column("trajectory_id") == ["t", "t", None]
    assert result.problems == []


@pytest.mark.parametrize(
    ("field", "iteration", "counts"),
    [
        (0, 0, {}),
        (None, 4, {}),
        ("9", 9, {"repaired_value": 1}),
        (-1, 4, {"bad_value": 1}),
        (2**31, 4, {"bad_value": 1}),
    ],
)
def test_the_iteration_is_the_field_else_the_name(read, field, iteration, counts):
    result = read(REQUEST, iteration=field)
    assert (result.column("iteration"), result.counts) == ([iteration], counts)


def test_a_file_may_have_no_iteration(read):
    assert read(REQUEST, name="app_stats_iter_99999999999.json").column("iteration") == [None]


@pytest.mark.parametrize(
    ("request_", "reason", "kind"),
    [
        (UNSENT, "PROMPT_TRUNCATION", "never_sent"),
        (UNSENT, "EXCEED_MODEL_LENGTH", "never_sent"),
        (UNSENT, "MODEL_ERROR", "step"),
        (UNSENT | {"address": "h:1"}, "PROMPT_TRUNCATION", "step"),
        (REQUEST | {"address": ""}, "PROMPT_TRUNCATION", "step"),
    ],
)
def test_only_a_truncated_step_that_went_nowhere_is_never_sent(read, request_, reason, kind):
    (row,) = read(request_ | {"terminal_reason": reason}).rows
    assert (row["kind"], row["terminal_reason"], row["address"]) == (kind, reason, request_["address"])


def test_no_applications_is_fine(read):
    assert read(applications={}) == reader_driver.Result([], [])


@pytest.mark.parametrize("applications", [None, [], "x"])
def test_a_file_of_another_shape_is_unreadable(read, applications):
    with pytest.raises(UnreadableError, match="no `applications` that is a JSON object"):
        read(applications=applications)


@pytest.mark.parametrize(
    ("field", "value", "column"),
    [
        ("vllm_end_tick", float("nan"), "vllm_end_tick"),
        ("route_tick", 1e11, "route_tick"),
        ("step_idx", 2**31, "step"),
        ("request_id", ["x"], "raw_id"),
        ("address", "\udc00", "address"),
    ],
)
def test_a_bad_value_costs_only_itself(read, field, value, column):
    result = read(REQUEST | {field: value}, REQUEST)
    assert result.rows == [{name: value for name, value in ROW.items() if name != column}, ROW]
    assert result.counts == {"bad_value": 1}


def test_unusable_records_are_counted_exactly(read):
    applications = {"007": {"requests": [None, REQUEST, 3, TICKS, TICKS]}, "b": 1, "c": {"requests": "x"}}
    result = read(applications=applications)
    assert (result.rows, result.counts) == ([ROW], {"bad_record": 6})
