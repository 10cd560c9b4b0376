"""How far the answer could move under other costs that explain the recording as well.

With one batch size, say, a step's own cost can't be told from its cost per request. Two linear programs find
the costs that make the replay's work quickest and slowest while they move no fitted row by much.
"""

import math

import numpy as np
from scipy.optimize import linprog

from rollscope._model.costs import CostFit
from rollscope._model.engine import Engine
from rollscope._model.rows import Column

_ROWS_USED = 100
_ROWS_AVERAGED = 9
_LEAST_TOLERANCE = 0.005


class Sensitivity:
    def __init__(self, costs: CostFit, stalls: bool) -> None:
        self._stalls = stalls
        work = costs.rows.work.T
        # A term in the root of the batch size lets the cost bend where the recording does not show it.
        work = np.column_stack(
            [work, np.sqrt(np.maximum(work[:, Column.STEPS] * work[:, Column.DECODED], 0))]
        )
        self._coefficients = np.append(costs.coefficients, 0)
        shares = work / np.maximum(np.einsum("rc,c", work, self._coefficients), 1e-9)[:, None]
        self._scales = np.maximum(np.abs(shares).max(axis=0), 1e-12)
        shares /= self._scales
        # One row may be off by its own noise, rows that are alike by less, and all together hardly at all.
        common_error = _common_error(costs)
        ranks, alike = shares.argsort(axis=0, kind="stable"), _rows_averaged(costs)
        singles = shares[[*range(0, len(shares), len(shares) // _ROWS_USED + 1), *ranks[0], *ranks[-1]]]
        extremes = np.vstack([shares[ranks[:alike]].mean(axis=0), shares[ranks[-alike:]].mean(axis=0)])
        bounded = np.vstack(
            [
                singles / max(2 * np.median(np.abs(costs.errors)), _LEAST_TOLERANCE),
                extremes / max(2 * common_error, _LEAST_TOLERANCE),
                np.average(shares, axis=0, weights=costs.rows.took_s)
                / max(common_error / 2, _LEAST_TOLERANCE),
            ]
        )
        self._constraints = np.vstack([bounded, -bounded])

    def range_s(self, engine: Engine) -> tuple[float, float]:
        """The least and the most that could be added to this engine's busy time."""
        batches, steps = np.array(list(engine.steps_by_batch.items())).T
        work = np.zeros(len(self._coefficients))
        work[[Column.STEPS, Column.DECODED, Column.CONTEXT]] = (
            steps.sum(),
            steps @ batches,
            engine.context_tokens,
        )
        if self._stalls:
            work[[Column.PREFILLED, Column.ATTENDED]] = engine.prefill_tokens, engine.attended_tokens
        work[-1] = steps @ np.sqrt(batches)
        bounds = [(-lowest, None) for lowest in self._coefficients * self._scales]
        tolerances = np.ones(len(self._constraints))

        def least_s(sign: int) -> float:
            result = linprog(sign * work / self._scales, self._constraints, tolerances, bounds=bounds)
            return -math.inf if result.fun is None or result.status else float(result.fun)

        return least_s(1), -least_s(-1)


def _rows_averaged(costs: CostFit) -> int:
    return min(_ROWS_AVERAGED, len(costs.errors) // 10 + 1)


def _common_error(costs: CostFit) -> float:
    """What rows of a like batch size have in common. The rest of their error averages out in a replay."""
    work = costs.rows.work.T
    errors = costs.errors[
        np.lexsort((work[:, Column.DECODED] / np.maximum(work[:, Column.STEPS], 1e-9), costs.rows.is_decode))
    ]
    alike = _rows_averaged(costs)
    common = np.median(errors[: len(errors) // alike * alike].reshape(-1, alike), axis=1)
    return float(np.median(np.abs(common)))
