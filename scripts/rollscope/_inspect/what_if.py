"""Answer `rollscope whatif` from an analysed run."""

from collections.abc import Sequence

import duckdb

from rollscope._base import layout
from rollscope._base.sql import Row
from rollscope._base.words import Phrase
from rollscope._diagnose.modelling import predictor_of, unfit_for_replay
from rollscope._inspect.analysed_run import AnalysedRun
from rollscope._model.answers import Estimate, answer
from rollscope._model.refusal import RefusalError
from rollscope._model.stated import Stated

MOST_BY_DEFAULT = 10


def answers(
    run: AnalysedRun, picked: list[range] | None, changes: Sequence[Row], stated: Stated
) -> tuple[list[Row], dict[str, Phrase]]:
    """One for each change, and by key why iterations were left out. One that was picked is never left out."""
    several = {
        key
        for each in run.summary.get("missing", ())
        if each["kind"] == "rollout_limits"
        for key in each["keys"]
    }
    iterations = {_key(row): row for row in run.iterations}
    unfit = unfit_for_replay(
        [{**row, "key": key, "holds_several_rollouts": key in several} for key, row in iterations.items()]
    )
    if picked:
        keys = list(map(_key, run.numbered(picked)))
    else:
        keys = _spread_out([key for key in iterations if key not in unfit] or [*iterations])

    outcomes: dict[str, list[Estimate | Phrase]] = {}
    left_out = {} if picked else {key: reason for key, reason in unfit.items() if key not in keys}
    without_model = {}
    for key in keys:
        try:
            outcomes[key] = (
                [unfit[key]] * len(changes)
                if key in unfit
                else _estimates(run, iterations[key], changes, stated)
            )
        except RefusalError as error:
            outcomes[key], without_model[key] = [error.reason] * len(changes), error.reason
    if not picked and len(without_model) < len(keys):
        keys, left_out = [key for key in keys if key not in without_model], left_out | without_model

    durations_s = [iterations[key]["duration_s"] for key in keys]
    recorded_s = None if None in durations_s else sum(durations_s)
    by_change = zip(changes, *(outcomes[key] for key in keys), strict=True)
    return [answer(change, keys, recorded_s, each) for change, *each in by_change], left_out


def _estimates(
    run: AnalysedRun, iteration: Row, changes: Sequence[Row], stated: Stated
) -> list[Estimate | Phrase]:
    try:
        predictor = predictor_of(
            run.out_dir, _key(iteration), iteration["start_tick"], iteration["duration_s"], stated
        )
    except duckdb.Error as error:
        raise run.unreadable(error) from error
    return [predictor.estimate_or_reason(change) for change in changes]


def _key(iteration: Row) -> str:
    return layout.key_of(iteration["iteration"], iteration["attempt"])


def _spread_out(keys: list[str]) -> list[str]:
    if len(keys) <= MOST_BY_DEFAULT:
        return keys
    return [keys[(place + 1) * len(keys) // MOST_BY_DEFAULT - 1] for place in range(MOST_BY_DEFAULT)]
