"""An engine that batches continuously, as processor sharing in virtual time.

All decoding requests advance by one token a batch step, so one counter of steps serves them all:
a request is done when the counter reaches the mark set at its start. No work is done per token.
"""

import heapq
import math
from collections import deque

_STEP_US = 20_000
_STEP_US_PER_RUNNING = 250
_PREFILL_US_PER_TOKEN = 250


class Engine:
    """Its jobs are the numbers of trajectories, which have one request each at a time."""

    def __init__(self, slots: int, slowdown: float) -> None:
        self.queue: deque[int] = deque()
        self._slots = slots
        self._slowdown = slowdown
        self._running = 0
        self._step_us = _STEP_US * slowdown
        self._steps_done = 0.0
        self._counted_until_us = 0
        self._decoding: list[tuple[float, int]] = []

    @property
    def load(self) -> int:
        return self._running + len(self.queue)

    def admit(self, now_us: int) -> int | None:
        """Give a slot to the first job in the queue, if there is one of each."""
        if not self.queue or self._running == self._slots:
            return None
        self._resize_batch(now_us, +1)
        return self.queue.popleft()

    def prefill_us(self, uncached_tokens: int) -> int:
        return _STEP_US + _STEP_US_PER_RUNNING * self._running + _PREFILL_US_PER_TOKEN * uncached_tokens

    def start_decode(self, now_us: int, job: int, tokens: float) -> None:
        steps_now = self._steps_done + (now_us - self._counted_until_us) / self._step_us
        heapq.heappush(self._decoding, (steps_now + tokens, job))

    def next_release_us(self, now_us: int) -> float:
        """When the next job will have all its tokens, unless the batch changes first."""
        if not self._decoding:
            return math.inf
        steps_left = self._decoding[0][0] - self._steps_done
        return max(now_us, self._counted_until_us + round(steps_left * self._step_us))

    def release(self, now_us: int) -> int:
        self._resize_batch(now_us, -1)
        return heapq.heappop(self._decoding)[1]

    def _resize_batch(self, now_us: int, change: int) -> None:
        self._steps_done += (now_us - self._counted_until_us) / self._step_us
        self._counted_until_us = now_us
        self._running += change
        self._step_us = (_STEP_US + _STEP_US_PER_RUNNING * self._running) * self._slowdown
