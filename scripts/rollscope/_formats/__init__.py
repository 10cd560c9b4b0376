"""The input formats: every module here that exports a `FORMAT`."""

import importlib
import pkgutil
from functools import cache

from rollscope._formats.reading.contract import Format


@cache
def formats() -> dict[str, Format]:
    """By name, in the order of their precedence."""
    modules = (
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    exported: list[Format] = [module.FORMAT for module in modules if hasattr(module, "FORMAT")]
    return {each.name: each for each in sorted(exported, key=lambda each: (each.precedence, each.name))}
