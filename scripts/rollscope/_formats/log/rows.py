"""What the parsers find in a block: rows of one kind, and faults."""

from dataclasses import dataclass, field

import pyarrow as pa

from rollscope._base.problems import ProblemLog
from rollscope._base.words import Phrase, phrase
from rollscope._formats.log import blocks
from rollscope._formats.log.layout import Layout
from rollscope._formats.log.text import Numbers, Positions

_EXAMPLE_BYTES = 400
_SHARED_WORDS = b"trajectory performance status"


@dataclass(frozen=True)
class Rows:
    kind: str
    at: Positions  # where each row's message starts in the block
    numbers: dict[str, Numbers] = field(default_factory=dict)
    names: dict[str, pa.Array] = field(default_factory=dict)
    dates: dict[str, Numbers] = field(default_factory=dict)  # local microseconds: a start, then an end


@dataclass(frozen=True)
class Faults:
    """Lists the faults of a block's messages, which are given by where they start."""

    layout: Layout
    file: str
    problems: ProblemLog

    def damaged(self, at: Positions) -> None:
        self._add("bad_record", phrase("reading.log.damaged"), at)

    def unfinished(self, at: Positions) -> None:
        self._add("bad_record", phrase("reading.log.unfinished"), at)

    def bad_value(self, key: str, at: Positions) -> None:
        self._add("bad_value", phrase("reading.log.bad_value", name=key), at)

    def note_folds(self, at: Positions) -> None:
        lost = self.layout.folded(at)
        self._add("folded_log_lines", phrase("reading.log.folded"), at[lost > 0], int(lost.sum()))

    def _add(self, kind: str, message: Phrase, at: Positions, count: int | None = None) -> None:
        if len(at):
            start = bytes(self.layout.text.view[at[0] : at[0] + _EXAMPLE_BYTES])
            example = blocks.example(self.layout.offset + int(at[0]), start.replace(_SHARED_WORDS, b"...", 1))
            self.problems.add(kind, self.file, message, example, len(at) if count is None else count)
