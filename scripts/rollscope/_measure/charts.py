"""What report.html draws of one iteration, in a few kB however large the iteration is."""

import base64
import zlib
from collections.abc import Mapping
from typing import Any, TypedDict

import msgspec
import numpy as np

from rollscope._base import atomic, layout
from rollscope._base.sql import Database, Row

BINS_PER_DECADE = 40
SHORTEST_MS = 0.1  # shorter times count as this

_TICKS = 1000  # that the duration is cut into: about a pixel each
_TRACKS = 8
_CURVE_POINTS = 100
_LOAD_POINTS = 1600  # shared among the engines
_FEWEST_LOAD_BINS, _MOST_LOAD_BINS = 20, 160

Latencies = dict[str, dict[int, int]]  # requests by metric and bin


class Charts(TypedDict):
    latencies: Latencies
    detail: str  # JSON, deflated, in base64: the page takes it as it is


def write_charts(db: Database, key: str, span: Mapping[str, Any] | None) -> None:
    """`span` is the row of analyse/span.sql. Unplaced requests have none, and only count in latencies."""
    detail = _detail(db, span) if span and span["first_us"] is not None else None
    packed = base64.b64encode(zlib.compress(msgspec.json.encode(detail))).decode()
    atomic.write_json(layout.CHARTS.format(key=key), Charts(latencies=_latencies(db), detail=packed))


def _latencies(db: Database) -> Latencies:
    """The scale is logarithmic, and the same in every iteration, so that their counts add up."""
    metrics = db.arrow("measure/charts_latencies")
    latencies = {}
    for name, column in zip(metrics.column_names, metrics.columns, strict=True):
        times_ms = np.maximum(column.drop_null().to_numpy(), SHORTEST_MS)
        counts = np.bincount((np.log10(times_ms / SHORTEST_MS) * BINS_PER_DECADE).astype(int))
        latencies[name] = {number: count for number, count in enumerate(counts.tolist()) if count}
    return latencies


def _detail(db: Database, span: Mapping[str, Any]) -> Row:
    first_us = span["first_us"]
    duration_us = max(span["last_us"] - first_us, 1)
    if span["has_trajectories"]:
        tracks = db.arrow("measure/charts_trajectories")
    else:
        tracks = db.arrow("measure/charts_requests", first_us=first_us)
    slowest = tracks.slice(0, _TRACKS).to_pylist()
    # Single requests would be slivers at the end of a long iteration, so their timeline starts with them.
    from_us = min((track.pop("from_us", 0) for track in slowest), default=0)
    return {
        "duration_s": duration_us / 1e6,
        "ticks": _TICKS,
        "of_trajectories": span["has_trajectories"],
        "completion": _completion(tracks["end_s"].to_pylist()[::-1], duration_us),
        "slowest": _with_phases(db, slowest, first_us + from_us, max(duration_us - from_us, 1)),
        "slowest_from_s": from_us / 1e6,
        **_load(db, first_us, duration_us),
    }


def _completion(ends_s: list[float], duration_us: int) -> Row:
    """Of n points, the k-th is the tick by which k/n of the tracks, rounded up, had ended."""
    points = min(len(ends_s), _CURVE_POINTS)
    picked_s = (ends_s[(k * len(ends_s) - 1) // points] for k in range(1, points + 1))
    return {"count": len(ends_s), "ends": [round(end_s * 1e6 / duration_us * _TICKS) for end_s in picked_s]}


def _with_phases(db: Database, tracks: list[Row], first_us: int, duration_us: int) -> list[Row]:
    """Each phase has the gap before it and its length, which pack better than instants."""
    request_nos = [track.pop("request_no") for track in tracks if "request_no" in track]
    parts = db.rows(
        "measure/charts_slowest",
        app_ids=[] if request_nos else [track["id"] for track in tracks],
        request_nos=request_nos,
        first_us=first_us,
        tick_us=duration_us / _TICKS,
    )
    tracks = [track | {"phases": [], "gaps": [], "lengths": []} for track in tracks]
    ends = [0] * len(tracks)
    for part in parts:
        number, from_tick = part["track"], part["from_tick"]
        tracks[number]["phases"].append(part["phase"])
        tracks[number]["gaps"].append(from_tick - ends[number])
        tracks[number]["lengths"].append(part["to_tick"] - from_tick)
        ends[number] = part["to_tick"]
    return tracks


def _load(db: Database, first_us: int, duration_us: int) -> Row:
    """Each engine's mean load in equal bins of time, in tenths of a request."""
    engines = db.rows("measure/charts_engines")
    of_calls = all(engine["idle_share"] is None for engine in engines)
    bins = min(max(_LOAD_POINTS // max(len(engines), 1), _FEWEST_LOAD_BINS), _MOST_LOAD_BINS)
    changes = db.arrow("measure/charts_calls" if of_calls else "measure/charts_load")
    keys = np.array([engine.pop("engine_key") for engine in engines], dtype=np.uint64)
    order = keys.argsort()
    rows = order[keys[order].searchsorted(changes["engine_key"].to_numpy())]
    # What changes after the iteration's end goes to one more bin, which is dropped.
    positions = np.clip((changes["at_us"].to_numpy() - first_us) * (bins / duration_us), 0, bins)
    columns = positions.astype(int)
    cells, lateness = rows * (bins + 1) + columns, positions - columns

    def by_cell(weights: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        sums = np.bincount(cells, weights, minlength=len(engines) * (bins + 1))
        return sums.reshape(len(engines), bins + 1)[:, :bins]

    for level in ("running", "queued"):
        steps = changes[level].to_numpy()
        # A bin has all the changes so far, but for the part of it that passed before each of its own.
        means = by_cell(steps).cumsum(axis=1) - by_cell(steps * lateness)
        for engine, tenths in zip(engines, np.rint(10 * means).astype(int).tolist(), strict=True):
            # If only its peers left records, an engine's load is unknown, not none.
            engine[level] = tenths if of_calls or engine["idle_share"] is not None else []
    return {"load": engines, "load_is_of_calls": of_calls}
