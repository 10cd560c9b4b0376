"""How the user says that the recorded engines ran."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Stated(NamedTuple):
    """None is inferred."""

    max_num_seqs: int | None = None
    kv_tokens: int | None = None
    max_num_batched_tokens: int | None = None
    prefix_cache: bool | None = None


SETTINGS = tuple(f"engine_{name}" for name in Stated._fields)


def stated_in(settings: Mapping[str, Any]) -> Stated:
    stated = Stated(*map(settings.get, SETTINGS))
    cache = settings.get("engine_prefix_cache")
    return stated._replace(prefix_cache=None if cache is None else cache in (True, "on", "true"))
