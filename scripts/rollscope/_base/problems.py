"""What was skipped, repaired or is in doubt: the rows of problems.csv."""

from collections.abc import Iterable
from typing import TypedDict

from rollscope._base.words import Phrase, say

# Kinds that mean that part of the input is missing from the results. `strict` fails on them.
LOSSES = frozenset(
    {"unreadable_file", "bad_record", "bad_value", "line_too_long", "folded_log_lines", "far_tick"}
)

# Kinds whose count is of whole records that a reader left out.
SKIPPED_RECORDS = frozenset({"bad_record", "line_too_long"})

_EXAMPLE_LENGTH = 200


class Problem(TypedDict):
    kind: str
    file: str
    count: int
    example: str
    message: Phrase | str


class ProblemLog:
    """Counts problems by kind, file and message, and keeps the first example of each."""

    def __init__(self) -> None:
        self._problems: dict[tuple[str, str, str], Problem] = {}

    def add(self, kind: str, file: str, message: Phrase | str, example: str = "", count: int = 1) -> None:
        """`message` gives the cause and what to do; what varies between records goes in `example`."""
        first = Problem(kind=kind, file=file, count=0, example=example[:_EXAMPLE_LENGTH], message=message)
        self._problems.setdefault((kind, file, say(message)), first)["count"] += count

    def extend(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self.add(**problem)

    def has(self, file: str) -> bool:
        return any(listed == file for _, listed, _ in self._problems)

    def rows(self) -> list[Problem]:
        return [self._problems[key] for key in sorted(self._problems)]
