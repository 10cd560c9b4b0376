"""Words for what the join repaired or doubts."""

from collections.abc import Iterable

from rollscope._base.problems import Problem, ProblemLog
from rollscope._base.sql import Row

_MESSAGES = {
    "assumed_timezone": "Its dates have no time zone and no router line gives one, so UTC was assumed. "
    "Set log_timezone if that is wrong. The count is of iterations.",
    "estimated_ticks": "The log has only the duration of these calls, so they were placed backwards from the "
    "next known time. Durations are exact. Give the whole log to have exact times too.",
    "failed_call": "The call was recorded with an error. Look at the column `error` of the requests table.",
    "merged_record": "The id is in several files, whose fields were merged into one request. Nothing to do.",
    "never_sent_step": "The trajectory was truncated before this step was sent. It is no request, and gives "
    "the trajectory its terminal reason. Nothing to do.",
    "parallel_samples": "The engine drew several samples for this request. The last to finish counts, so the "
    "engine's token totals leave out the others.",
    "repeated_id": "The id was sent more than once, as in tree search. Each send is a request, and the two "
    "sides were paired by time. Give each send its own id to make that certain.",
    "retried_request": "The request was sent again, and the send that finished counts. Look in the engine's "
    "log for why the first failed.",
    "ticks_out_of_order": "A phase ends before it starts, so its duration is unknown. Check whether the "
    "host's clock was stepped during the run.",
    "unfinished_request": "The engine has no finish tick: the request was aborted, timed out, ended by a "
    "stop string or was still running. Its decode time and latency are unknown.",
}

_SKEW = (
    "This engine's clock differs from the agent's. It was shifted in traces and in spans that cross hosts; "
    "exported ticks are raw. Synchronise the hosts' clocks, or set log_timezone if the offset is whole hours."
)
_CLOCK_IN_DOUBT = (
    "No single clock offset fits all of this engine's requests, so its phases may be misplaced in the trace. "
    "Check whether a clock was stepped, or two engines share this address."
)


def describe_problems(key: str, counted: Iterable[Row], clocks: Iterable[Row]) -> list[Problem]:
    problems = ProblemLog()
    for row in counted:
        problems.add(message=_MESSAGES[row["kind"]], **row)
    for clock in clocks:
        if clock["offset_s"]:
            example = f"offset {clock['offset_s']:+.3f} s in iteration {key}"
            problems.add("clock_skew", "", f"{clock['engine']}: {_SKEW}", example)
        if clock["is_in_doubt"]:
            problems.add("clock_in_doubt", "", f"{clock['engine']}: {_CLOCK_IN_DOUBT}", f"iteration {key}")
    return problems.rows()
