"""Rollscope tells you why the rollouts of an agentic-RL run are slow.

Names that start with an underscore are private, modules included.
"""

import os
from typing import TYPE_CHECKING

from rollscope._base.errors import RollscopeError

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["RollscopeError", "load"]


def load(out_dir: str | os.PathLike[str], table: str) -> "pd.DataFrame":
    """A table of an analysed run: `requests`, `trajectories`, `engines`, `iterations`, and so on."""
    # Imported late, as `rollscope.record` must need only the standard library.
    from rollscope._base import tables

    return tables.load(out_dir, table)
