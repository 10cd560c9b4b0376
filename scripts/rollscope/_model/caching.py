"""Which prompt tokens the recorded engines found in their prefix caches, under one account of how those work."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rollscope._model.recording import NONE, Floats, Integers, Recording
from rollscope._model.workload import Prefixes


@dataclass(frozen=True)
class Caching:
    is_on: bool = True
    holds_replies: bool = True  # not if a reply is rewritten before it goes into the next prompt
    keeps_old_turns: bool = True
    group_share: float = 1.0  # of a group's shortest first prompt, the part that its trajectories share
    kv_tokens: float = math.inf


class CacheHistory:
    """What each engine had seen before each request."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._context = recording.prompt + recording.output
        # Without groups, all prompts may still share a start.
        self._group = recording.chains.group[recording.chain] * recording.chains.have_groups
        self._earlier_turn = _previous(recording.chain, recording.engine)
        self._follows_groupmate = _previous(self._group, recording.engine) != NONE
        shortest = np.full(self._group.max() + 1, recording.prompt.max())
        np.minimum.at(shortest, self._group, recording.prompt)
        self._shortest_prompt = shortest[self._group]
        self.shows_sharing = bool(np.any(self._follows_groupmate & (recording.parent == NONE)))
        self._distances: dict[float, Floats] = {}

    def prefixes(self, caching: Caching) -> Prefixes:
        recording, parent = self._recording, self._recording.parent
        shared = self._shared(caching)
        earlier = recording.prompt[parent] + recording.output[parent] * caching.holds_replies
        continues = (parent != NONE) & (recording.prompt > recording.prompt[parent])
        reusable = np.clip(earlier * continues, shared, recording.prompt - 1)
        if not recording.chains.have_groups:
            return Prefixes(reusable, np.zeros_like(shared), int(shared[0]))
        return Prefixes(reusable, shared)

    def hits(self, caching: Caching) -> Integers:
        own = np.minimum(self.prefixes(caching).reusable, self._context[self._earlier_turn])
        own *= (self._earlier_turn != NONE) & (caching.keeps_old_turns | self._recording.stayed)
        if math.isfinite(caching.kv_tokens):
            own = np.clip(caching.kv_tokens - self._distance(caching), 0, own).astype(int)
        return np.maximum(own, self._shared(caching) * self._follows_groupmate) * caching.is_on

    def sizes_needed(self, caching: Caching) -> Floats:
        """The KV tokens with which an earlier turn would have lasted until it was used again, for each such use."""
        is_reused = (self._earlier_turn != NONE) & (caching.keeps_old_turns | self._recording.stayed)
        return (self._distance(caching) + self._context[self._earlier_turn])[is_reused]

    def observed_prefixes(self, caching: Caching) -> Prefixes:
        """As `prefixes`, but by `cached_len` wherever that shows all that could be reused."""
        recording, expected = self._recording, self.prefixes(caching)
        if not (caching.is_on and recording.shows_cache_hits):
            return expected
        cached = np.nan_to_num(recording.cached).astype(int)
        is_shown = recording.stayed & np.isfinite(recording.cached) & math.isinf(caching.kv_tokens)
        reusable = np.where(
            is_shown, np.maximum(cached, expected.shared), np.maximum(cached, expected.reusable)
        )
        strangers = cached[~self._follows_groupmate & (recording.parent == NONE)]
        return replace(expected, reusable=reusable, common=max(expected.common, int(np.median(strangers))))

    @cached_property
    def _sharers(self) -> Floats:
        """How many trajectories of a request's group used its engine."""
        recording = self._recording
        _, pair = np.unique(self._group * len(recording.addresses) + recording.engine, return_inverse=True)
        return np.maximum(np.bincount(pair, self._earlier_turn == NONE)[pair], 1)

    def _shared(self, caching: Caching) -> Integers:
        return (caching.group_share * (self._shortest_prompt - 1)).astype(int)

    def _distance(self, caching: Caching) -> Floats:
        """The tokens that other trajectories brought to the engine since the earlier turn, which outlast it."""
        if caching.group_share not in self._distances:
            sizes = self._context - self._shared(caching) * (1 - 1 / self._sharers)
            self._distances[caching.group_share] = _stack_distances(
                self._recording, self._earlier_turn, sizes
            )
        return self._distances[caching.group_share]


def _previous(owner: Integers, engine: Integers) -> Integers:
    """For each request, its owner's last one before it on the same engine."""
    order = np.lexsort((engine, owner))
    is_same = (np.diff(owner[order]) == 0) & (np.diff(engine[order]) == 0)
    previous = np.full(len(owner), NONE)
    previous[order[1:][is_same]] = order[:-1][is_same]
    return previous


def _stack_distances(recording: Recording, earlier_turn: Integers, sizes: Floats) -> Floats:
    by_finish = np.lexsort((recording.finish_s, recording.engine))
    places = np.argsort(by_finish)
    engine_ends = np.cumsum(np.bincount(recording.engine))[recording.engine].tolist()
    held = np.zeros(len(places))  # by engine and time of finish, of each trajectory's latest turn
    distances = np.zeros(len(places))
    place_of, earlier_of = places.tolist(), earlier_turn.tolist()
    for request in np.argsort(recording.first_token_s, kind="stable").tolist():
        if (earlier := earlier_of[request]) != NONE:
            held[place_of[earlier]] = 0
            distances[request] = np.add.reduce(held[place_of[earlier] : engine_ends[request]])
        held[place_of[request]] = sizes[request]
    return distances
