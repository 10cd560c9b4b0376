"""How many spans, or how much of their weights, are under way at each instant.

Spans have `key_no`, `engine_key`, `from_us`, `to_us` and whole-number weights. These running sums take a
tenth of the time that an ordered window takes in SQL.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollscope._base.chunks import beside, group_numbers


def load(spans: pa.Table, weights: Sequence[str]) -> pa.Table:
    """One row per engine and instant at which a span starts or ends, in order, with the load until the next.

    An engine's last row has no load, so its `until_us` means nothing.
    """
    return _sweep(spans, weights)[0]


def with_integrals(spans: pa.Table, weights: Sequence[str]) -> pa.Table:
    """The spans, each with `<weight>_us`: the integral of its engine's load over it."""
    levels, rows = _sweep(spans, weights)
    lasts_us = levels["until_us"].to_numpy() - levels["at_us"].to_numpy()
    integrals = {}
    for name in weights:
        areas = levels[name].to_numpy() * lasts_us
        earlier = (areas.cumsum() - areas)[rows]
        integrals[f"{name}_us"] = earlier[len(spans) :] - earlier[: len(spans)]
    return beside(spans, **integrals)


def _sweep(spans: pa.Table, weights: Sequence[str]) -> tuple[pa.Table, NDArray[np.int64]]:
    """The load, and the rows of it at which the spans start, and then end."""
    engines = np.tile(group_numbers([spans["key_no"], spans["engine_key"]]), 2)
    at_us = np.concatenate([spans["from_us"].to_numpy(), spans["to_us"].to_numpy()])
    by_time = at_us.argsort()
    order = by_time[
        engines.astype(np.min_scalar_type(engines.max(initial=0)))[by_time].argsort(kind="stable")
    ]
    is_last = (np.diff(engines[order], append=-1) != 0) | (np.diff(at_us[order], append=0) != 0)
    rows = np.empty_like(order)
    rows[order] = is_last.cumsum() - is_last

    def level(weight: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each engine's changes add up to 0, so one running sum serves them all."""
        return np.asarray(np.concatenate([weight, -weight])[order].cumsum()[is_last])

    instants = order[is_last]
    levels = beside(
        spans.select(["key_no", "engine_key"]).take(instants % max(len(spans), 1)),
        at_us=at_us[instants],
        until_us=np.roll(at_us[instants], -1),
        **{name: level(spans[name].to_numpy()) for name in weights},
    )
    return levels, rows
