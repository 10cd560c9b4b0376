"""Judge each measure of two runs against its spread between iterations."""

import math
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean, stdev

from rollscope._base import layout
from rollscope._base.errors import RollscopeError
from rollscope._base.sql import Row
from rollscope._inspect.analysed_run import AnalysedRun
from rollscope._inspect.spread import chance_of_noise

PHASES = {
    "router_wait_ms": "router wait",
    "queue_ms": "queue",
    "prefill_ms": "prefill",
    "ttft_ms": "to first token (queue + prefill)",
    "decode_ms": "decode",
    "llm_ms": "whole LLM call",
    "env_ms": "tool call",
}
MEASURES = {
    "Rollout": {"duration_s": "duration in seconds", "output_tokens_per_s": "output tokens per second"},
    "By phase, ms per request": PHASES,
    "Per token, ms": {
        "prefill_ms_per_token": "prefill per prompt token",
        "decode_ms_per_token": "decode per output token",
        "llm_ms_per_token": "LLM call per output token",
    },
    "Workload": {
        "trajectories": "trajectories",
        "requests": "requests",
        "prompt_tokens_per_request": "prompt tokens per request",
        "output_tokens_per_request": "output tokens per request",
    },
}

# Shared out among the measures, as each is another chance for noise to pass for a change.
_FALSE_ALARM_CHANCE = 0.02 / sum(map(len, MEASURES.values()))
# Many iterations make any drift significant, and a phase near zero moves by large factors.
_LEAST_SHARE_OF_ITSELF = 0.03
_LEAST_SHARE_OF_CALL = 0.01


class Verdict(StrEnum):
    HIGHER = "HIGHER"
    LOWER = "LOWER"
    SAME = "same"
    NOISE = "within the spread"
    UNSURE = "too few iterations to tell"
    NEGLIGIBLE = "negligible"
    NO_SPREAD = "not judged"
    UNKNOWN_IN_A = "unknown in A"
    UNKNOWN_IN_B = "unknown in B"
    UNKNOWN = "unknown in both"


@dataclass(frozen=True)
class Side:
    name: str
    out_dir: str
    iterations: list[Row]  # of compare/measures.sql

    def values(self, measure: str) -> list[float]:
        return [row[measure] for row in self.iterations if row[measure] is not None]

    def share(self, count: str) -> float:
        return sum(self.values(count)) / sum(self.values("row_count"))


def read_side(name: str, out_dir: str, ranges: list[range] | None) -> Side:
    run = AnalysedRun(out_dir)
    picked = run.numbered(ranges) if ranges else run.iterations
    if not picked:
        raise RollscopeError(f"{out_dir} has no iteration to compare.")
    with run.database(picked, requests=layout.REQUESTS) as db:
        rows = db.rows("compare/measures")
    if not rows:
        raise RollscopeError(f"{out_dir} has no request in the iterations to compare.")
    summarised = {(row["iteration"], row["attempt"]): row for row in picked}
    for row in rows:
        figures = summarised[row["iteration"], row["attempt"]]
        duration_s = None if figures.get("between_rollouts_s") else figures.get("duration_s")
        tokens = figures.get("output_tokens")
        row |= {"duration_s": duration_s, "requests": figures.get("requests", row["row_count"])}
        row["output_tokens_per_s"] = tokens / duration_s if tokens and duration_s else None
    return Side(name, out_dir, rows)


def judge(measure: str, a: Side, b: Side) -> Verdict:
    before, after = a.values(measure), b.values(measure)
    if not before:
        return Verdict.UNKNOWN_IN_A if after else Verdict.UNKNOWN
    if not after:
        return Verdict.UNKNOWN_IN_B
    difference = fmean(after) - fmean(before)
    if math.isclose(fmean(before), fmean(after), rel_tol=1e-5):
        return Verdict.SAME
    chance = chance_of_noise(before, after)
    if chance is None:
        return Verdict.NO_SPREAD
    least = _LEAST_SHARE_OF_ITSELF * fmean(before)
    if measure in PHASES and (calls_ms := a.values("llm_ms") or a.values("e2e_ms")):
        least = max(least, _LEAST_SHARE_OF_CALL * fmean(calls_ms))
    is_sure = chance <= _FALSE_ALARM_CHANCE
    if not is_sure and abs(difference) <= 2 * max(stdev(side) for side in (before, after) if len(side) > 1):
        return Verdict.NOISE
    if abs(difference) < least:
        return Verdict.NEGLIGIBLE
    if not is_sure:
        return Verdict.UNSURE
    return Verdict.HIGHER if difference > 0 else Verdict.LOWER
