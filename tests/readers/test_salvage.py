"""What damage costs in a format that has only declared its structs."""

import json
from collections import Counter

import msgspec
import pytest

from rollscope._base.problems import ProblemLog
from rollscope._formats.reading import json_document
from rollscope._formats.reading.salvage import MalformedError, Salvage
from rollscope._formats.reading.values import Id, Length, Tick


class Usage(msgspec.Struct, rename="camel"):
    prompt_tokens: Length = None


class Call(msgspec.Struct):
    sent: Tick = None
    id: Id = msgspec.field(default="?", name="call-id")
    usage: Usage | None = None
    token_ticks: list[float] = []
    is_cached: bool | None = None


class Task(msgspec.Struct, kw_only=True):
    started: Tick = None
    name: Id
    calls: list[Call] = []


class Document(msgspec.Struct):
    tasks_by_host: dict[str, list[Task]]


def decode(document):
    problems, counts = ProblemLog(), Counter()
    decoded = json_document.decode(json.dumps(document).encode(), Document, Salvage(problems, "f"))
    for problem in problems.rows():
        counts[problem["kind"]] += problem["count"]
    return decoded.tasks_by_host, counts


@pytest.mark.parametrize(
    ("given", "kept", "counts"),
    [
        ({"sent": "soon", "call-id": 7}, Call(id="7"), {"bad_value": 1, "repaired_value": 1}),
        ({"usage": {"promptTokens": "3"}}, Call(usage=Usage(3)), {"repaired_value": 1}),
        ({"usage": {"promptTokens": -1}}, Call(usage=Usage()), {"bad_value": 1}),
        ({"usage": 3, "is_cached": True}, Call(is_cached=True), {"bad_value": 1}),
        ({"token_ticks": [1, "x"], "is_cached": "no", "sent": 2}, Call(sent=2), {"bad_value": 2}),
        ({"token_ticks": None, "call-id": None}, Call(), {}),
    ],
)
def test_a_field_with_a_default_costs_only_itself(given, kept, counts):
    document = {"tasks_by_host": {"h": [{"name": "a", "calls": [given, {}]}]}}
    assert decode(document) == ({"h": [Task(name="a", calls=[kept, Call()])]}, counts)


@pytest.mark.parametrize(
    "task", [{"started": "soon"}, {"started": "soon", "name": ""}, {"name": []}, None, 3]
)
def test_an_unusable_entry_is_listed_once(task):
    document = {"tasks_by_host": {"h": [task, {"name": "a"}]}}
    assert decode(document) == ({"h": [Task(name="a")]}, {"bad_record": 1})


@pytest.mark.parametrize(
    ("calls", "count"), [("x", 1), ({"sent": 1, "usage": {}}, 1), ({"0": {}, "1": {}}, 2)]
)
def test_records_that_are_not_in_their_list_are_counted(calls, count):
    document = {"tasks_by_host": {"h": [{"name": "a", "calls": calls}]}}
    assert decode(document) == ({"h": [Task(name="a")]}, {"bad_record": count})


@pytest.mark.parametrize("document", [{}, {"tasks_by_host": []}, []])
def test_a_document_without_a_required_field_is_malformed(document):
    with pytest.raises(MalformedError):
        decode(document)
