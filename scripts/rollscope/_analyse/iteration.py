"""Analyse one iteration, from the tables `timeline` and `outcomes` that the join has left in `db`."""

from collections.abc import Mapping
from typing import Any

from rollscope import _layout
from rollscope._sql import Database

# A change of one of these analyses every iteration again.
SETTINGS: tuple[str, ...] = ()


def analyse(db: Database, key: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Write the iteration's tables, and return what the run-wide rules and the trace need of it."""
    iteration, attempt = _layout.numbers_of(key)
    db.create("analyse/engine_load")
    db.save("engine_load", _layout.ENGINE_LOAD.format(key=key))
    db.export("analyse/engines", _layout.ENGINES.format(key=key), iteration=iteration, attempt=attempt)
    return {}
