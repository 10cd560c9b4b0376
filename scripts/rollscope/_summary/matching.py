"""Problems of the run as a whole: requests with no iteration, or with only one of their two sides."""

from collections.abc import Iterable, Iterator, Mapping

from rollscope._base import layout
from rollscope._base.problems import Problem
from rollscope._base.sql import Row

_FEW_MATCHED = 0.5

_UNPLACED = (
    "No file or marker puts these requests in an iteration: they are of a validation pass, or of an "
    "iteration whose statistics have not landed. They are in the table, the CSV and the statistics, "
    "not in the diagnosis."
)
_AGENT_ONLY = (
    "No engine has a record of these requests, so their queue, prefill and decode times are unknown. "
    "Check that every engine's dumps or spans are in the run directory."
)
_ENGINE_ONLY = (
    "The agent's side has no record of these requests. Check that its statistics or its log are whole."
)
_LOW_MATCH_RATE = (
    "Few requests matched an engine record. Compare the two ids: the sides may be from different runs, or a "
    "proxy may be giving requests new ids, in which case have it pass the id on."
)


def matching_problems(tallies: Mapping[str, Row]) -> Iterator[Problem]:
    if (unplaced := tallies.get(layout.UNPLACED)) and unplaced["requests"]:
        example = unplaced["engine_only_example"] or unplaced["agent_only_example"] or ""
        yield _problem("unplaced", unplaced["requests"], example, _UNPLACED)

    requests, agent_only, engine_only = (
        sum(tally[name] for tally in tallies.values()) for name in ("requests", "agent_only", "engine_only")
    )
    if requests in (agent_only, engine_only):
        return  # the run has one side only, which is no fault
    agent_id = _first(tally["agent_only_example"] for tally in tallies.values())
    engine_id = _first(tally["engine_only_example"] for tally in tallies.values())
    if agent_only:
        yield _problem("no_engine_record", agent_only, agent_id, _AGENT_ONLY)
    if placed_engine_only := engine_only - (unplaced["engine_only"] if unplaced else 0):
        yield _problem("no_agent_record", placed_engine_only, engine_id, _ENGINE_ONLY)
    matched = requests - agent_only - engine_only
    if engine_only and matched < _FEW_MATCHED * (matched + agent_only):
        yield _problem(
            "low_match_rate", 1, f"agent: {agent_id[:90]} | engine: {engine_id[:90]}", _LOW_MATCH_RATE
        )


def _first(examples: Iterable[str | None]) -> str:
    return next(filter(None, examples), "")


def _problem(kind: str, count: int, example: str, message: str) -> Problem:
    return Problem(kind=kind, file="", count=count, example=example, message=message)
