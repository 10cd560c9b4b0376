"""Fit a step's cost to the rows: non-negative least squares on the relative error."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from rollscope._model.fleet import StepCost
from rollscope._model.recording import Floats
from rollscope._model.refusal import RefusalError
from rollscope._model.rows import Column, Rows

_USUAL_ERROR = 0.02  # a row that is further off counts for less and less
_RIDGE = 1e-8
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
        return float(np.sum(weight * np.log1p((self.errors / _USUAL_ERROR) ** 2)) / max(weight.sum(), 1e-9))


def fit_costs(rows: Rows, engines: int, rounds: int) -> CostFit:
    """Each round weighs outliers down, and leaves more of an engine's own error to its slowdown."""
    if not len(rows.took_s):
        raise RefusalError("no_timed_work")
    shares = rows.work / rows.took_s
    scales = np.maximum(np.abs(shares).mean(axis=1), 1e-12)
    shares /= scales[:, None]
    # An unbatched prefill is no step, and so no slower on a slow engine. Its row goes by one engine more.
    owner = np.where(rows.work[Column.UNBATCHED] == 0, rows.engine, engines)
    weight, likeness = rows.weight, np.full(engines, 0.1)
    for _ in range(rounds):
        totals = np.bincount(owner, weight, engines + 1)[:-1] + 1e-12
        means = np.array([np.bincount(owner, each, engines + 1)[:-1] for each in shares * weight]) / totals
        differences = means - np.average(means, axis=1, weights=totals * likeness)[:, None]
        excused = np.pad((1 - np.sqrt(likeness)) * differences, ((0, 0), (0, 1)))
        solution = _nearest_to_one(shares - excused.take(owner, axis=1), weight)
        speeds = np.where(totals > 1e-9, np.maximum(solution @ means, 1e-3), 1)
        usual = np.quantile(speeds, 0.5, method="higher")
        likeness = 1 / (1 + ((speeds / usual - 1) / _USUAL_ERROR) ** 2)
        errors = np.einsum("c,cr", solution, shares) / np.append(speeds, 1)[owner] - 1
        spread = max(_USUAL_ERROR, 2 * float(np.median(np.abs(errors))))
        weight = rows.weight / (1 + (errors / spread) ** 2)

    is_alike = np.abs(speeds / usual - 1) < np.maximum(_LEAST_SLOWDOWN, 2 * spread / np.sqrt(totals))
    usual = np.average(speeds[is_alike], weights=totals[is_alike])
    coefficients = np.where(solution > _RIDGE, solution / scales / usual, 0)
    coefficients[Column.UNBATCHED] *= usual
    return CostFit(rows, coefficients, np.where(is_alike, 1, (usual / speeds).round(3)), errors)


def _nearest_to_one(columns: Floats, weight: Floats) -> Floats:
    """By the normal equations and einsum: BLAS would start threads that spin longer than this takes."""
    weighted = columns * weight
    products = np.einsum("ar,br", weighted, columns)
    # The ridge settles what the rows leave open, the same way on every machine.
    root = np.linalg.cholesky(products + _RIDGE * weight.sum() * np.eye(len(columns)))
    return np.asarray(nnls(root.T, np.linalg.solve(root, weighted.sum(axis=1)), maxiter=1000)[0])
