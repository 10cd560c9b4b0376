"""Read the tables of an analysed run."""

import math
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow.dataset as ds

from rollscope._base import layout
from rollscope._base.errors import RollscopeError

if TYPE_CHECKING:
    import pandas as pd


def tables(out_dir: str | os.PathLike[str]) -> dict[str, list[Path]]:
    """The files of each table, in the order of their iterations."""
    folders = sorted(Path(out_dir, layout.TABLES).glob("*/"))
    found = {
        folder.name: files for folder in folders if (files := sorted(folder.rglob("*.parquet"), key=_order))
    }
    if not found:
        raise RollscopeError(
            f"{out_dir} has no tables. Give the out_dir of a run: by default, <run_dir>/analysis."
        )
    return found


def load(out_dir: str | os.PathLike[str], table: str) -> "pd.DataFrame":
    available = tables(out_dir)
    if table not in available:
        raise RollscopeError(f"{out_dir} has no table {table!r}. It has: {', '.join(available)}.")
    frame: pd.DataFrame = ds.dataset([str(path) for path in available[table]]).to_table().to_pandas()
    return frame


def _order(path: Path) -> tuple[float, int, str]:
    key = path.stem.removeprefix("iter_")
    return (*layout.numbers_of(key), key) if re.fullmatch(layout.KEY_PATTERN, key) else (math.inf, 0, key)
