"""Check the fields of a dataclass whose type lists their values."""

from typing import Literal, get_args, get_origin, get_type_hints

from rollscope._base.errors import RollscopeError


def choices_of(settings: type) -> dict[str, tuple[str, ...]]:
    hints = get_type_hints(settings)
    return {name: get_args(hint) for name, hint in hints.items() if get_origin(hint) is Literal}


def check_choice(name: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise RollscopeError(f"{name} cannot be {value!r}; choose from {', '.join(allowed)}")


def check_choices(settings: object) -> None:
    for name, allowed in choices_of(type(settings)).items():
        check_choice(name, getattr(settings, name), allowed)
