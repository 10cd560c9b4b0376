"""The setting `log_timezone`, for dates that carry no zone."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_FIXED_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d{1,2})(?::?(\d\d))?")


def zone(setting: str | None) -> tzinfo:
    """`Asia/Shanghai`, `+08:00` or `UTC+8`; UTC when unset. Raises ValueError, KeyError or OSError."""
    if setting is None:
        return UTC
    if match := _FIXED_OFFSET.fullmatch(setting):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    return ZoneInfo(setting)
