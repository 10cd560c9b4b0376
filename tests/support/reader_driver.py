"""Run one reader on one file."""

from collections import Counter
from dataclasses import dataclass, field

from rollscope._base.problems import ProblemLog
from rollscope._base.words import LANGUAGES, say
from rollscope._formats import formats
from rollscope._formats.reading.contract import Context, Piece
from rollscope._formats.reading.faults import listing_faults
from rollscope._formats.reading.records import SCHEMA, padded, typed


@dataclass
class Result:
    rows: list  # without their NULLs
    problems: list
    lines_stand_alone: bool = field(default=True, compare=False)

    @property
    def counts(self):
        return dict(sum((Counter({row["kind"]: row["count"]}) for row in self.problems), Counter()))

    @property
    def messages(self):
        return " ".join(say(row["message"]) for row in self.problems)

    def column(self, name):
        return [row.get(name) for row in self.rows]


def tables(source, path, context, start=0, stop=None):
    return formats()[source].read(Piece(source, str(path), path.name, start, stop), context)


def read(source, path, content=None, *, timezone=None, lists_faults=False, **piece):
    """Writes `content` to `path` first, if it is given."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    problems = ProblemLog()
    context = Context(problems, timezone)
    found = tables(source, path, context, **piece)
    rows = [
        {name: value for name, value in row.items() if value is not None}
        for table in (listing_faults(found, path.name, problems) if lists_faults else found)
        for row in padded(typed(table), SCHEMA.names).to_pylist()
    ]
    for problem in problems.rows():
        assert problem["file"] == path.name
        messages = {say(problem["message"], language) for language in LANGUAGES}
        assert len(messages) == len(LANGUAGES)
        "".join([problem["example"], *messages]).encode()  # must be writable as UTF-8
    return Result(rows, problems.rows(), context.lines_stand_alone)
