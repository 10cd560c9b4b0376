"""The emit job of one iteration."""

from rollscope import _sql
from rollscope._emit import enhanced_csv, trace


def emit_iteration(key: str, allowance: _sql.Allowance) -> None:
    with _sql.database(allowance, has_few_rows=True) as db:
        trace.write(db, key)
    enhanced_csv.write_part(key)
