"""Keep the page under 10 MB by choosing which iterations have their charts in it."""

from collections.abc import Iterator, Sequence

PAGE_BYTES = 9_900_000

_LATEST = 10
_KEY_BYTES = len(',"detail":""')


def those_that_fit(sizes: Sequence[int], durations_s: Sequence[float], room: int) -> Iterator[int]:
    """The indexes of all iterations, as a rule; else of the latest, and then of the longest."""
    indexes = range(len(sizes))
    longest_first = sorted(indexes, key=lambda index: -durations_s[index])
    for index in dict.fromkeys([*reversed(indexes[-_LATEST:]), *longest_first]):
        if sizes[index] + _KEY_BYTES <= room:
            room -= sizes[index] + _KEY_BYTES
            yield index
