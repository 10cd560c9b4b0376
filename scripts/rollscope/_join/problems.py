"""What the join repaired or doubts, as rows of problems.csv."""

from collections.abc import Iterable

from rollscope._base.problems import Problem, ProblemLog
from rollscope._base.sql import Row
from rollscope._base.words import phrase


def describe_problems(key: str, counted: Iterable[Row], clocks: Iterable[Row]) -> list[Problem]:
    problems = ProblemLog()
    for row in counted:
        problems.add(message=phrase(f"join.{row['kind']}"), **row)
    for clock in clocks:
        if clock["offset_s"]:
            example = f"offset {clock['offset_s']:+.3f} s in iteration {key}"
            problems.add("clock_skew", "", phrase("join.clock_skew", engine=clock["engine"]), example)
        if clock["is_in_doubt"]:
            problems.add(
                "clock_in_doubt",
                "",
                phrase("join.clock_in_doubt", engine=clock["engine"]),
                f"iteration {key}",
            )
    return problems.rows()
