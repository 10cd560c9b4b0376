"""Declare a field of `Scenario` or `Layout` once: its default, its help and the values that it allows."""

import math
from collections.abc import Collection
from dataclasses import field, fields
from typing import Any, Literal, get_args, get_origin

from rollscope._base.errors import RollscopeError


def option(default: object, purpose: str, *, lowest: float | None = None, highest: float = math.inf) -> Any:
    """A field that is also the option of the same name. `purpose` is its help."""
    return field(default=default, metadata={"purpose": purpose, "range": (lowest, highest)})


def check_options(settings: Any) -> None:
    for each in fields(settings):
        value = getattr(settings, each.name)
        lowest, highest = each.metadata.get("range", (None, None))
        if get_origin(each.type) is Literal:
            check_choice(each.name, value, get_args(each.type))
        elif value is not None and lowest is not None and not lowest <= value <= highest:
            allowed = f"at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
            raise RollscopeError(f"{each.name} must be {allowed}, not {value}")


def check_choice(name: str, value: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise RollscopeError(f"{name} cannot be {value!r}; choose from {', '.join(allowed)}")
