"""Problems of the run as a whole: requests with no iteration, or with only one of their two sides."""

from collections.abc import Iterator, Mapping

from rollscope._base import layout
from rollscope._base.problems import Problem
from rollscope._base.words import Fields, phrase

_FEW_MATCHED = 0.5


def matching_problems(tallies: Mapping[str, Fields]) -> Iterator[Problem]:
    if (unplaced := tallies.get(layout.UNPLACED)) and unplaced["requests"]:
        example = unplaced["engine_only_example"] or unplaced["agent_only_example"] or ""
        yield _problem("unplaced", unplaced["requests"], example)

    requests, agent_only, engine_only = (
        sum(tally[name] for tally in tallies.values()) for name in ("requests", "agent_only", "engine_only")
    )
    if requests in (agent_only, engine_only):
        return  # the run has one side only, which is no fault
    agent_id, engine_id = (
        next((tally[name] for tally in tallies.values() if tally[name]), "")
        for name in ("agent_only_example", "engine_only_example")
    )
    if agent_only:
        yield _problem("no_engine_record", agent_only, agent_id)
    if placed_engine_only := engine_only - (unplaced["engine_only"] if unplaced else 0):
        yield _problem("no_agent_record", placed_engine_only, engine_id)
    matched = requests - agent_only - engine_only
    if engine_only and matched < _FEW_MATCHED * (matched + agent_only):
        yield _problem("low_match_rate", 1, f"agent: {agent_id[:90]} | engine: {engine_id[:90]}")


def _problem(kind: str, count: int, example: str) -> Problem:
    return Problem(kind=kind, file="", count=count, example=example, message=phrase(f"run_problems.{kind}"))
