"""Read the iterations' charts, and add their latency counts up into histograms."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from rollscope._measure.charts import BINS_PER_DECADE, SHORTEST_MS, Charts

_MOST_BARS = 48


def read_charts(paths: Iterable[str]) -> tuple[list[str], dict[str, object]]:
    """Each file's packed detail, and a histogram of each metric."""
    details = []
    totals: dict[str, dict[int, int]] = {}
    for path in paths:
        charts = msgspec.json.decode(Path(path).read_bytes(), type=Charts)
        details.append(charts["detail"])
        for metric, counts in charts["latencies"].items():
            total = totals.setdefault(metric, defaultdict(int))
            for number, count in counts.items():
                total[number] += count
    return details, {metric: _bars(counts) for metric, counts in totals.items() if counts}


def _bars(counts: Mapping[int, int]) -> dict[str, object]:
    first, end = min(counts), max(counts) + 1
    width = math.ceil((end - first) / _MOST_BARS)
    edges = range(first, end + width, width)
    return {
        "edges_ms": [float(f"{SHORTEST_MS * 10 ** (edge / BINS_PER_DECADE):.4g}") for edge in edges],
        "counts": [sum(counts.get(edge + offset, 0) for offset in range(width)) for edge in edges[:-1]],
    }
