"""The emit job of one iteration."""

from rollscope._base import sql
from rollscope._emit import enhanced_csv, trace


def emit_iteration(key: str, resources: sql.Resources) -> None:
    with sql.database(resources, has_few_rows=True) as db:
        trace.write(db, key)
    enhanced_csv.write_part(key)
