"""The prompt_costs job: link trajectories to prompts, and rank the prompts."""

import math
from collections.abc import Iterable

from rollscope._base import atomic, layout, sql
from rollscope._base.problems import ProblemLog
from rollscope._base.words import phrase
from rollscope._emit.plain_text import shortened

_PROMPTS_LISTED = 10
_CHARACTERS_LISTED = 2000
_FEWEST_RETURNS = 10
_STRONG_CORRELATION = 0.5
_Z_OF_ONE_IN_A_HUNDRED = 2.326


def write_costs(keys: Iterable[str], table: str, ranking: str, resources: sql.Resources) -> None:
    """Write the table prompt_costs, then what summary.json and problems.csv take from it."""
    with sql.database(resources) as db:
        db.attach("prompts", [layout.PROMPTS])
        db.attach("trajectories", [layout.TRAJECTORIES.format(key=key) for key in keys])
        db.view("prompts/linked")
        db.create("prompts/appearances")
        db.export("prompts/prompt_costs", table)
        db.attach("prompt_costs", [table])
        costliest = db.rows("prompts/costliest", count=_PROMPTS_LISTED)
        (links,), (prediction,), (waiting,) = map(
            db.rows, ("prompts/links", "prompts/prediction", "prompts/waiting")
        )

    problems = ProblemLog()
    if example := links.pop("unlinked_example"):
        message = phrase("run_problems.unlinked_prompt")
        problems.add("unlinked_prompt", "", message, example, links["with_hash"] - links["linked"])
    summary = {
        "trajectories": links,
        "costliest": [row | {"text": shortened(row["text"], _CHARACTERS_LISTED)} for row in costliest],
        "prediction": prediction | waiting | {"verdict": verdict(prediction)},
    }
    atomic.write_json(ranking, {"summary": summary, "problems": problems.rows()})


def verdict(prediction: sql.Row) -> str:
    """Whether earlier durations tell which prompts will be long. Chance gives a wrong yes once in 100."""
    returns, correlation = prediction["returns"], prediction["rank_correlation"]
    if returns < _FEWEST_RETURNS or correlation is None:
        return "unknown"
    is_correlated = correlation * math.sqrt(returns - 1) > _Z_OF_ONE_IN_A_HUNDRED
    if is_correlated and correlation >= _STRONG_CORRELATION:
        return "strong"
    return "weak" if is_correlated else "none"
