"""Add up the iterations' latency counts, and merge their bins into as many bars as a chart can show."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from rollscope._measure.charts import BINS_PER_DECADE, SHORTEST_MS, Latencies

_MOST_BARS = 48


def histograms(parts: Iterable[Latencies]) -> dict[str, dict[str, object]]:
    totals: dict[str, Counter[int]] = {}
    for part in parts:
        for metric, counts in part.items():
            totals.setdefault(metric, Counter()).update(counts)
    return {metric: _bars(counts) for metric, counts in totals.items() if counts}


def _bars(counts: Mapping[int, int]) -> dict[str, object]:
    first, end = min(counts), max(counts) + 1
    width = math.ceil((end - first) / _MOST_BARS)
    edges = range(first, end + width, width)
    return {
        "edges_ms": [float(f"{SHORTEST_MS * 10 ** (edge / BINS_PER_DECADE):.4g}") for edge in edges],
        "counts": [sum(counts.get(edge + offset, 0) for offset in range(width)) for edge in edges[:-1]],
    }
