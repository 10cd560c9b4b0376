"""Choose among accounts of a recording, without being led by noise."""

from collections.abc import Callable, Iterable
from typing import TypeVar

_CLEARLY_BETTER = 0.97
_Option = TypeVar("_Option")


def best(
    options: Iterable[_Option], loss: Callable[[_Option], float], margin: float = _CLEARLY_BETTER
) -> _Option:
    """The first is the usual one. It stands unless another has less than `margin` times its loss."""
    losses = {option: loss(option) for option in dict.fromkeys(options)}
    usual, lowest = next(iter(losses)), min(losses, key=losses.__getitem__)
    return lowest if losses[lowest] < margin * losses[usual] else usual
