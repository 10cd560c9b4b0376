"""An out_dir, as the commands that read one see it."""

import glob
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from rollscope._base import atomic, layout, sql
from rollscope._base.errors import RollscopeError
from rollscope._base.sql import Row


class AnalysedRun:
    def __init__(self, out_dir: str) -> None:
        self.out_dir = Path(out_dir)
        path = self.out_dir / layout.SUMMARY
        if not path.is_file():
            raise RollscopeError(
                f"{out_dir} has no {layout.SUMMARY}. Give the out_dir of a run: by default, "
                "<run_dir>/analysis."
            )
        try:
            self.iterations: list[Row] = atomic.read_json(path)["iterations"]
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise RollscopeError(f"{path} is damaged. Delete it and analyse the run again.") from error

    def numbered(self, ranges: list[range]) -> list[Row]:
        """Every attempt of the iterations with these numbers, of which there must be one."""
        found = [row for row in self.iterations if any(row["iteration"] in numbers for numbers in ranges)]
        if not found:
            asked = ", ".join(_span(numbers[0], numbers[-1]) for numbers in ranges)
            raise RollscopeError(f"{self.out_dir} has no iteration {asked}. It has: {self._numbers()}.")
        return found

    @contextmanager
    def database(self, iterations: list[Row], **tables: str) -> Iterator[sql.Database]:
        """A database with these iterations' rows of each table, given by its pattern in layout."""
        keys = [layout.key_of(row["iteration"], row["attempt"]) for row in iterations]
        folder = Path(glob.escape(str(self.out_dir.resolve())))
        try:
            with sql.database() as db:
                for name, pattern in tables.items():
                    db.attach(name, [folder / pattern.format(key=key) for key in keys])
                yield db
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise RollscopeError(
                f"the tables of {self.out_dir} can't be read. Analyse the run again. {cause}"
            ) from error

    def _numbers(self) -> str:
        numbers = {row["iteration"] for row in self.iterations}
        firsts = sorted(number for number in numbers if number - 1 not in numbers)
        lasts = sorted(number for number in numbers if number + 1 not in numbers)
        return ", ".join(map(_span, firsts, lasts)) or "none"


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"
