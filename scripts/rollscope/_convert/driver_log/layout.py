"""Where a block's lines, dates and Ray's notices are, and so where a message ends."""

import re
from functools import cached_property

import numpy as np

from rollscope._convert.driver_log import values
from rollscope._convert.driver_log.blocks import Block
from rollscope._convert.driver_log.text import Mask, Numbers, Positions, Text, last_of

_DATE = b"2025-12-10 11:58:24,436"
_DATE_PUNCTUATION = [(place, byte) for place, byte in enumerate(_DATE) if byte in b"-:"]
_FOLD_NOTICE = re.compile(rb"\[repeated (\d{1,9})x across cluster\]")
_ESCAPE = b"\x1b"


class Layout:
    def __init__(self, block: Block) -> None:
        self.block = block
        self.text = Text(block.data)

    @cached_property
    def headers(self) -> Positions:
        """Where the logger's `<date>|` starts, on any line."""

        def starts_of_dates(pipes: Positions) -> Positions:
            starts = pipes - len(_DATE)
            for place, byte in _DATE_PUNCTUATION:
                starts = starts[self.text.bytes.take(starts + place) == byte]
            return starts[starts >= 0]

        return self.text.find_byte(b"|", starts_of_dates)

    def dates(self, headers: Positions) -> Numbers:
        return values.dates(self.text, headers, headers + len(_DATE))

    def line_starts(self, at: Positions) -> Positions:
        return last_of(self._line_ends, at) + 1

    def line_stops(self, at: Positions) -> Positions:
        return self.text.next_of(self._line_ends, at)

    def own_dates(self, at: Positions) -> Numbers:
        """The date on each message's own line."""
        headers = last_of(self.headers, at)
        return np.where(headers >= self.line_starts(at), self.dates(headers), np.nan)

    def message_stops(self, starts: Positions) -> Positions:
        """A message ends with its line, or where a colour, a notice or another record begins."""
        controls = self._controls[self.text.has_any(b"\r\n" + _ESCAPE, self._controls)]
        ends = [self.text.next_of(places, starts) for places in (controls, self.headers, self._notices)]
        return np.minimum.reduce(ends)  # type: ignore[no-any-return]

    def is_quoted(self, at: Positions) -> Mask:
        """Tracebacks and printed prompts may quote a message."""
        return self.text.has_any(b"\"'`", at - 1)

    def folded(self, starts: Positions) -> Positions:
        """How many lines like each message Ray dropped. Its count includes the line that it shows."""
        lost = np.zeros(len(starts), np.int64)
        if len(self._notices):
            notices = self.text.next_of(self._notices, starts)
            limits = np.minimum(self.line_stops(starts), self.text.next_of(self.headers, starts))
            for row in np.flatnonzero(notices < limits):
                if notice := _FOLD_NOTICE.match(self.block.data, notices[row]):
                    lost[row] = max(0, int(notice[1]) - 1)
        return lost

    @cached_property
    def _controls(self) -> Positions:
        return self.text.find_controls()

    @cached_property
    def _line_ends(self) -> Positions:
        return self._controls[self.text.has_any(b"\r\n", self._controls)]

    @cached_property
    def _notices(self) -> Positions:
        return self.text.find(b"[repeated ", rarest=b"[")
