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
        self._commas = self.text.find_byte(b",")
        self._closing_brackets = self.text.find_byte(b"]")
        self._colons = self._find_colons()
        self._keys: dict[bytes, Positions] = {}

    def key(self, key: bytes) -> Positions:
        """Where `key:` first starts in each message, else -1."""
        if key not in self._keys:
            colons, words, owners = self._colons
            tail = key[-8:]
            shifted = words >> np.uint64(64 - 8 * len(tail)) if len(tail) < 8 else words
            # Backwards, since of several values assigned to one item the last stays.
            matches = (shifted == np.uint64(int.from_bytes(tail, "little"))).nonzero()[0][::-1]
            starts = colons[matches] - len(key)
            whole = self.text.has_any(b", \t", starts - 1)
            if len(key) > len(tail):
                whole &= self.text.has(key[:-8], starts)
            self._keys[key] = np.full(len(self.at), -1)
            self._keys[key][owners[matches[whole]]] = starts[whole]
        return self._keys[key]

    def has(self, key: bytes) -> Mask:
        return self.key(key) >= 0

    def field(self, key: bytes, rows: Positions) -> Field:
        """The text up to the next comma."""
        found, starts, limits = self._value_starts(key, rows)
        stops = np.minimum(self.text.next_of(self._commas, starts), limits)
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
        keys, limits = self.key(key)[rows], self.stops[rows]
        starts = self.text.skip_blanks(np.where(keys >= 0, keys + len(key) + 1, limits))
        return keys >= 0, np.minimum(starts, limits), limits

    def _find_colons(self) -> tuple[Positions, NDArray[np.uint64], Positions]:
        """The colons that follow a letter, the eight bytes before each, and the message that it is in."""
        text = self.text.bytes

        def precedes_colon(start: int, stop: int) -> Mask:
            passed: Mask = text[start:stop] >= ord("A")
            passed &= text[start + 1 : stop + 1] == ord(":")
            return passed

        colons = self.text.search(precedes_colon, lambda at: at + 1)
        counts = np.diff(colons.searchsorted(self.stops), prepend=0)
        return colons, self.text.words(colons - 8), np.repeat(np.arange(len(counts)), counts)
