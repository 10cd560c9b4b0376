"""Search and slice a run of bytes at many positions at once, without holding the GIL."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]  # NaN is unknown

_WORD = 8
_PADDING = 64  # zeros that are read in place of what lies just outside the text, on either side
_WINDOW = 1 << 20  # bounds the memory of a search whose candidates are everywhere
_MAX_BLANKS = 64


class Text:
    def __init__(self, data: bytes | pa.Buffer) -> None:
        self.size = len(data)
        self.bytes = np.concatenate([np.frombuffer(data, np.uint8), np.zeros(_PADDING, np.uint8)])
        self._words: NDArray[np.uint64] = np.ndarray(
            len(self.bytes) - _WORD + 1, "<u8", self.bytes, strides=(1,)
        )

    def find_byte(self, byte: bytes, keep: Callable[[Positions], Positions] = lambda at: at) -> Positions:
        """Where `byte` is, narrowed by `keep`."""
        return self._search(lambda window: window == ord(byte), keep)

    def find_controls(self) -> Positions:
        return self._search(lambda window: window < ord(" "), lambda at: at)

    def find(self, literal: bytes, rarest: bytes) -> Positions:
        """Where `literal` starts. Only the places of its `rarest` byte are compared."""
        lead = literal.index(rarest)
        return self.find_byte(rarest, lambda at: at[self.has(literal, at - lead)] - lead)

    def has(self, literal: bytes, at: Positions) -> Mask:
        """Whether `literal` starts at each position."""
        found = np.ones(len(at), np.bool_)
        for start in range(0, len(literal), _WORD):
            part = literal[start : start + _WORD]
            words = self._words[at + start] & np.uint64(256 ** len(part) - 1)
            found &= words == np.uint64(int.from_bytes(part, "little"))
        return found

    def has_any(self, choices: bytes, at: Positions) -> Mask:
        """Whether one of the bytes of `choices` is at each position."""
        table = np.zeros(256, np.bool_)
        table[list(choices)] = True
        return table.take(self.bytes.take(at))

    def words_before(self, at: Positions) -> NDArray[np.uint64]:
        """The eight bytes before each position, as one little-endian number."""
        return self._words[at - _WORD]

    def skip_blanks(self, at: Positions) -> Positions:
        for _ in range(_MAX_BLANKS):
            blank = self.has_any(b" \t", at)
            if not blank.any():
                break
            at = at + blank
        return at

    def columns(self, starts: Positions, width: int) -> NDArray[np.uint8]:
        """Row i holds the i-th byte after each start."""
        windows = np.lib.stride_tricks.sliding_window_view(self.bytes, width)
        return np.ascontiguousarray(windows[starts].T)

    def slices(self, starts: Positions, stops: Positions) -> pa.Array:
        """A binary array of spans, which must be in order and must not overlap."""
        if not len(starts):
            return pa.array([], pa.binary())
        bounds = np.empty(2 * len(starts), np.int32)
        bounds[0::2], bounds[1::2] = starts, stops
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(self.bytes)]
        spans_and_gaps = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)
        return spans_and_gaps.take(np.arange(0, len(bounds), 2))

    def next_of(self, places: Positions, at: Positions) -> Positions:
        """The first of the sorted `places` at or after each position, else the end of the text."""
        return np.append(places, self.size)[places.searchsorted(at)]

    def _search(
        self, test: Callable[[NDArray[np.uint8]], Mask], keep: Callable[[Positions], Positions]
    ) -> Positions:
        found = [
            keep(np.flatnonzero(test(self.bytes[start : min(start + _WINDOW, self.size)])) + start)
            for start in range(0, self.size + 1, _WINDOW)
        ]
        return np.concatenate(found)


def last_of(places: Positions, at: Positions) -> Positions:
    """The last of the sorted `places` before each position, else -1."""
    return np.append(places, -1)[places.searchsorted(at) - 1]
