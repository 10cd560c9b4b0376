"""Exact percentiles of several sorted arrays, from a few look-ups in each."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_SIGN_BIT = np.uint64(1 << 63)


def percentiles(arrays: Sequence[Values], shares: Sequence[float]) -> list[float]:
    """Interpolated between neighbours, as numpy.quantile does. There must be a value."""
    positions = (sum(map(len, arrays)) - 1) * np.array(shares)
    below, above = _at_ranks(arrays, np.array([np.floor(positions), np.ceil(positions)]))
    return list(map(float, below + (above - below) * (positions % 1)))


def _at_ranks(arrays: Sequence[Values], ranks: Values) -> Values:
    """Bisect over all floats for the largest that has at most `rank` values below it."""
    places = np.zeros(ranks.shape, np.uint64)
    for bit in reversed(range(64)):
        trials = places | np.uint64(1 << bit)
        limits = _floats_at(trials)
        places = np.where(sum(array.searchsorted(limits) for array in arrays) <= ranks, trials, places)
    return _floats_at(places)


def _floats_at(places: NDArray[np.uint64]) -> Values:
    """Floats in rising order: their bits count up if they are positive, and down if negative."""
    return np.where(places >= _SIGN_BIT, places ^ _SIGN_BIT, ~places).view(np.float64)
