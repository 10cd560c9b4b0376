"""The offset from UTC of dates that carry no zone. Such a date is given in seconds, read as if in UTC."""

from datetime import datetime, timedelta

import numpy as np

from rollscope._base import time_zone
from rollscope._formats.reading.values import Floats

MAX_OFFSET_S = 14 * 3600
_STEP_S = 900  # zones differ, and change, by multiples of a quarter of an hour


def nearest_offsets(seconds: Floats) -> Floats:
    return np.round(seconds / _STEP_S) * _STEP_S


def assumed_offsets(dates: Floats, setting: str | None, fold: int = 0) -> Floats:
    """By the setting log_timezone. When clocks change, `fold` picks the offset before or after."""
    zone = time_zone.zone(setting)
    quarters, indices = np.unique(np.nan_to_num(dates) // _STEP_S, return_inverse=True)
    starts = (datetime(1970, 1, 1) + timedelta(seconds=quarter * _STEP_S) for quarter in quarters)
    offsets = (zone.utcoffset(start.replace(fold=fold)) or timedelta() for start in starts)
    return np.array([offset.total_seconds() for offset in offsets])[indices]
