"""Fit a step's cost to the rows: non-negative least squares on the relative error."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from rollscope._model.fleet import StepCost
from rollscope._model.recording import Floats
from rollscope._model.rows import Column, Rows

_USUAL_ERROR = 0.02  # a row that is further off counts for less and less
_LEAST_SLOWDOWN = 0.03  # smaller differences between engines are taken for noise


@dataclass(frozen=True)
class CostFit:
    rows: Rows
    coefficients: Floats  # one for each column of the rows
    slowdowns: Floats  # one for each engine
    errors: Floats  # one for each row, relative

    @property
    def cost(self) -> StepCost:
        # A replay magnifies the last digits, which differ between builds of the solver.
        return StepCost(*(float(f"{each:.3e}") for each in self.coefficients[: len(StepCost._fields)]))

    def loss(self, of_decodes: bool = False) -> float:
        weight = self.rows.weight * (self.rows.is_decode | (not of_decodes))
        return float(weight @ np.log1p((self.errors / _USUAL_ERROR) ** 2) / max(weight.sum(), 1e-9))


def fit_costs(rows: Rows, engines: int, rounds: int = 3) -> CostFit:
    """Each round weighs outliers down, and leaves more of an engine's own error to its slowdown."""
    shares = rows.work / rows.took_s[:, None]
    scales = np.maximum(np.abs(shares).mean(axis=0), 1e-12)
    shares /= scales
    # An unbatched prefill is no step, and so no slower on a slow engine.
    is_stepped = rows.work[:, Column.UNBATCHED] == 0
    own = (rows.engine == np.arange(engines)[:, None]) & is_stepped
    weight, likeness = rows.weight, np.full(engines, 0.1)
    for _ in range(rounds):
        by_engine = own * weight
        totals = by_engine.sum(axis=1) + 1e-12
        means = by_engine @ shares / totals[:, None]
        differences = means - np.average(means, axis=0, weights=totals * likeness)
        excused = ((1 - np.sqrt(likeness))[:, None] * differences)[rows.engine] * is_stepped[:, None]
        roots = np.sqrt(weight)
        solution = nnls((shares - excused) * roots[:, None], roots, maxiter=1000)[0]
        speeds = np.where(totals > 1e-9, np.maximum(means @ solution, 1e-3), 1)
        usual = np.quantile(speeds, 0.5, method="higher")
        likeness = 1 / (1 + ((speeds / usual - 1) / _USUAL_ERROR) ** 2)
        errors = shares @ solution / np.where(is_stepped, speeds[rows.engine], 1) - 1
        spread = max(_USUAL_ERROR, 2 * float(np.median(np.abs(errors))))
        weight = rows.weight / (1 + (errors / spread) ** 2)

    is_alike = np.abs(speeds / usual - 1) < np.maximum(_LEAST_SLOWDOWN, 2 * spread / np.sqrt(totals))
    usual = np.average(speeds[is_alike], weights=totals[is_alike])
    coefficients = solution / scales / usual
    coefficients[Column.UNBATCHED] *= usual
    return CostFit(rows, coefficients, np.where(is_alike, 1, (usual / speeds).round(3)), errors)
