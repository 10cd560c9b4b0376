"""Search and slice a run of bytes at many positions at once, without holding the GIL."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]  # NaN is unknown

PADDING = bytes(64)  # read in place of what lies just outside a text, on either side

_WORD = 8
_WINDOW = 1 << 20  # stays in the cache, and bounds the memory of a search whose candidates are everywhere
_MAX_BLANKS = 64


class Text:
    def __init__(self, padded: bytes | memoryview | pa.Buffer) -> None:
        """`padded` ends with PADDING, and is not copied."""
        self.bytes = np.frombuffer(padded, np.uint8)
        self.size = len(self.bytes) - len(PADDING)
        self.view = self.bytes.data[: self.size]
        self._words: NDArray[np.uint64] = self._runs(_WORD).view("<u8")

    def search(self, test: Callable[[int, int], Mask], keep: Callable[[Positions], Positions]) -> Positions:
        """The positions that pass `test`, which is given a range of them, narrowed by `keep`."""
        found = [
            keep(test(start, min(start + _WINDOW, self.size)).nonzero()[0] + start)
            for start in range(0, self.size + 1, _WINDOW)
        ]
        return np.concatenate(found)

    def find_byte(self, byte: bytes) -> Positions:
        return self.search(lambda start, stop: self.bytes[start:stop] == ord(byte), lambda at: at)

    def find(self, literal: bytes, rare: bytes) -> Positions:
        """Where `literal` starts. Only the places that share its two `rare` bytes are compared."""
        first, second = (literal.index(byte) for byte in rare)

        def test(start: int, stop: int) -> Mask:
            passed: Mask = self.bytes[start + first : stop + first] == literal[first]
            passed &= self.bytes[start + second : stop + second] == literal[second]
            return passed

        return self.search(test, lambda at: at[self.has(literal, at)] if len(at) else at)

    def has(self, literal: bytes, at: Positions) -> Mask:
        """Whether `literal` starts at each position."""
        word, rest = literal[:_WORD], literal[_WORD:]
        words = self.words(at)
        if len(word) < _WORD:
            words &= np.uint64(256 ** len(word) - 1)
        passed: Mask = words == np.uint64(int.from_bytes(word, "little"))
        if rest and len(rows := passed.nonzero()[0]):
            passed[rows] = self.has(rest, at.take(rows) + _WORD)
        return passed

    def has_any(self, choices: bytes, at: Positions) -> Mask:
        """Whether one of the bytes of `choices` is at each position."""
        found = self.bytes.take(at)
        passed: Mask = found == choices[0]
        for choice in choices[1:]:
            passed |= found == choice
        return passed

    def words(self, at: Positions) -> NDArray[np.uint64]:
        """The eight bytes from each position, as one little-endian number."""
        return self._words[at]

    def columns(self, starts: Positions, width: int) -> NDArray[np.uint8]:
        """Row i holds the i-th byte after each start."""
        return np.ascontiguousarray(self._runs(width)[starts].view(np.uint8).reshape(-1, width).T)

    def excerpts(self, starts: Positions, width: int) -> tuple["Text", Positions]:
        """`width` bytes from each start, side by side, where many tests cost less; and where each starts."""
        copied = self._runs(width)[starts].tobytes()
        return Text(copied + PADDING), np.arange(0, len(copied), width)

    def skip_blanks(self, at: Positions) -> Positions:
        for _ in range(_MAX_BLANKS):
            blank = self.has_any(b" \t", at)
            if not blank.any():
                break
            at = at + blank
        return at

    def slices(self, starts: Positions, stops: Positions) -> pa.Array:
        """A binary array of spans, which must be in order and must not overlap."""
        if not len(starts):
            return pa.array([], pa.binary())
        bounds = np.empty(2 * len(starts), np.int32)
        bounds[0::2], bounds[1::2] = starts, stops
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(self.bytes)]
        spans_and_gaps = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)
        return take(spans_and_gaps, np.arange(0, len(bounds), 2))

    def next_of(self, places: Positions, at: Positions) -> Positions:
        """The first of the sorted `places` at or after each position, else the end of the text."""
        return _pick(places, places.searchsorted(at), self.size)

    def _runs(self, width: int) -> NDArray[np.void]:
        """A view whose item i is the `width` bytes from position i."""
        return np.ndarray(len(self.bytes) - width + 1, f"V{width}", self.bytes, strides=(1,))


def take(values: pa.Array, rows: Positions) -> pa.Array:
    """`values.take(rows)`, without the checks that cost more than a short take itself."""
    indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
    return pc.call_function("array_take", [values, indices])


def last_of(places: Positions, at: Positions) -> Positions:
    """The last of the sorted `places` before each position, else -1."""
    return _pick(places, places.searchsorted(at) - 1, -1)


def _pick(places: Positions, indices: Positions, default: int) -> Positions:
    if not len(places):
        return np.full(len(indices), default)
    picked = places.take(indices, mode="clip")
    picked[(indices < 0) | (indices >= len(places))] = default
    return picked
