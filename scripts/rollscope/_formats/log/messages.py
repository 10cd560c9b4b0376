"""A block's trajectory messages, and the `key: value` fields in them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollscope._formats.log.layout import Layout
from rollscope._formats.log.text import PADDING, Mask, Positions, Text

MAX_MESSAGE_BYTES = 1 << 20


@dataclass(frozen=True)
class Field:
    """One key's value in each of some messages. It is empty where the key is not `found`."""

    text: Text
    found: Mask
    starts: Positions
    stops: Positions
    closed: Mask  # a comma or bracket follows, so none of the value is missing

    def values(self) -> pa.Array:
        return self.text.slices(self.starts, self.stops)


class Messages:
    """Messages are copied out of the block, so that the lines around them are not searched for keys.

    Methods take `rows`, which are sorted indices of messages.
    """

    def __init__(self, layout: Layout, at: Positions) -> None:
        self.at = at
        size = layout.text.size
        ends = layout.message_stops(at)
        self.unfinished: Mask = ends == size
        lengths = np.minimum(ends - at, MAX_MESSAGE_BYTES)
        self.stops: Positions = np.cumsum(lengths)
        self.starts: Positions = self.stops - lengths
        padded = layout.text.slices(np.append(at, size), np.append(at + lengths, size + len(PADDING)))
        self.whole = padded[:-1]
        self.text = Text(padded.buffers()[2][: self.stops[-1] + len(PADDING)])
        self._closing_brackets = self.text.find_byte(b"]")
        self._colons, self._next_commas = self._find_punctuation()
        self._words_before_colons = self.text.words(self._colons[:-1] - 8)
        self._last_four_bytes = (self._words_before_colons >> np.uint64(32)).astype(np.uint32)
        self._after_colons = self.text.skip_blanks(self._colons + 1)
        counts = np.diff(self._colons.searchsorted(self.stops), prepend=0)
        self._owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        self._keys: dict[bytes, NDArray[np.int32]] = {}

    def key(self, key: bytes, rows: Positions) -> Positions:
        """Where `key:` first starts in messages that have it."""
        return self._colons.take(self._colon_after(key).take(rows)) - len(key)

    def has(self, key: bytes) -> Mask:
        return self._colon_after(key) >= 0

    def field(self, key: bytes, rows: Positions) -> Field:
        """The text up to the next comma."""
        found, starts, limits = self._value_starts(key, rows)
        stops = np.minimum(self._next_commas.take(self._colon_after(key).take(rows)), limits)
        return Field(self.text, found, starts, stops, stops < limits)

    def list_field(self, key: bytes, rows: Positions) -> Field:
        """The text between brackets. A list that is never closed is not found."""
        found, starts, limits = self._value_starts(key, rows)
        stops = self.text.next_of(self._closing_brackets, starts)
        found &= self.text.has(b"[", starts) & (stops < limits)
        return Field(
            self.text, found, np.where(found, starts + 1, limits), np.where(found, stops, limits), found
        )

    def _value_starts(self, key: bytes, rows: Positions) -> tuple[Mask, Positions, Positions]:
        colons, limits = self._colon_after(key).take(rows), self.stops.take(rows)
        return colons >= 0, np.minimum(self._after_colons.take(colons), limits), limits

    def _colon_after(self, key: bytes) -> NDArray[np.int32]:
        """For each message, the index in `_colons` of its first `key:`, else -1."""
        if key not in self._keys:
            tail = key[-8:]
            matches = (self._last_four_bytes == np.uint32(int.from_bytes(key[-4:], "little"))).nonzero()[0]
            words = self._words_before_colons.take(matches) >> np.uint64(64 - 8 * len(tail))
            matches = matches.compress(words == np.uint64(int.from_bytes(tail, "little")))
            starts = self._colons.take(matches) - len(key)
            whole = self.text.has_any(b", \t", starts - 1)
            if len(key) > len(tail):
                whole &= self.text.has(key[:-8], starts)
            # Backwards, since of several values assigned to one item the last stays.
            matches = matches[whole][::-1]
            self._keys[key] = np.full(len(self.at), -1, np.int32)
            self._keys[key][self._owners[matches]] = matches
        return self._keys[key]

    def _find_punctuation(self) -> tuple[Positions, Positions]:
        """The colons that follow a letter, and the first comma after each. Both end with the text's end."""
        text = self.text.bytes

        def precedes_mark(start: int, stop: int) -> Mask:
            passed: Mask = text[start:stop] >= ord("A")
            passed &= text[start + 1 : stop + 1] == ord(":")
            passed |= text[start + 1 : stop + 1] == ord(",")
            return passed

        marks = np.append(self.text.search(precedes_mark, lambda at: at + 1), self.text.size)
        is_comma = text.take(marks) == ord(",")
        colons = np.flatnonzero(~is_comma)
        commas = np.append(marks.compress(is_comma), self.text.size)
        return marks.take(colons), commas.take(colons - np.arange(len(colons)))
