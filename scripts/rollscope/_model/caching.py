"""Which prompt tokens the recorded engines found in their caches, under one account of how those work."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rollscope._model.recording import NONE, Flags, Floats, Integers, Recording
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
        group = recording.chains.group[recording.chain] * recording.chains.have_groups
        shortest = np.full(group.max() + 1, recording.prompt.max())
        np.minimum.at(shortest, group, recording.prompt)
        self._shortest_prompt = shortest[group]

        self._order = np.argsort(recording.first_token_s, kind="stable")
        self._earlier_turn = self._previous(recording.chain)
        self._earlier_of_group = self._previous(group)
        pair = np.unique(group * len(recording.addresses) + recording.engine, return_inverse=True)[1]
        self._sharers = np.bincount(pair, self._earlier_turn == NONE)[pair]  # of its group, on its engine
        self._meets_groupmate = (self._earlier_of_group != NONE) & (self._sharers > 1)
        self.shows_sharing = bool(self._meets_groupmate.any())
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

    def observed_prefixes(self, caching: Caching) -> Prefixes:
        """As `prefixes`, but by `cached_len` wherever that shows all that could be reused."""
        recording, expected = self._recording, self.prefixes(caching)
        if not (caching.is_on and recording.shows_cache_hits):
            return expected
        cached = np.nan_to_num(recording.cached).astype(int)
        is_shown = recording.stayed & np.isfinite(recording.cached) & math.isinf(caching.kv_tokens)
        reusable = np.maximum(cached, np.where(is_shown, expected.shared, expected.reusable))
        common = int(np.median(cached[self._earlier_of_group == NONE]))
        return replace(expected, reusable=reusable, common=max(expected.common, common))

    def hits(self, caching: Caching) -> Integers:
        own = np.minimum(self.prefixes(caching).reusable, self._context[self._earlier_turn])
        found = np.array([own * self._reuses(caching), self._shared(caching) * self._meets_groupmate])
        if math.isfinite(caching.kv_tokens):
            found = np.clip(caching.kv_tokens - self._distance(caching), 0, found).astype(int)
        return np.asarray(found.max(axis=0) * caching.is_on)

    def sizes_needed(self, caching: Caching) -> Floats:
        """For each reuse of an earlier turn, the KV tokens with which that would have lasted until then."""
        return np.asarray(
            (self._distance(caching)[0] + self._context[self._earlier_turn])[self._reuses(caching)]
        )

    def least_size(self, caching: Caching) -> float:
        """No cache is much smaller than the prompts that decoded on it at once. Preempted ones count too."""
        recording = self._recording
        sizes = recording.prompt - self._shared(caching)
        order = np.lexsort(
            (np.append(recording.first_token_s, recording.finish_s), np.tile(recording.engine, 2))
        )
        return 0.75 * float(np.quantile(np.cumsum(np.append(sizes, -sizes)[order]), 0.95))

    def _reuses(self, caching: Caching) -> Flags:
        return np.asarray((self._earlier_turn != NONE) & (caching.keeps_old_turns | self._recording.stayed))

    def _shared(self, caching: Caching) -> Integers:
        return np.asarray(caching.group_share * (self._shortest_prompt - 1), int)

    def _previous(self, owner: Integers) -> Integers:
        """For each request, its owner's last one before it on the same engine."""
        engine = self._recording.engine
        order = self._order[np.lexsort((engine[self._order], owner[self._order]))]
        is_same = (np.diff(owner[order]) == 0) & (np.diff(engine[order]) == 0)
        previous = np.full(len(owner), NONE)
        previous[order[1:][is_same]] = order[:-1][is_same]
        return previous

    def _distance(self, caching: Caching) -> Floats:
        """In two rows, the tokens that outlast a request's earlier turn, and its group's prefix.

        They are those of the other trajectories that have been on the engine since.
        """
        if caching.group_share in self._distances:
            return self._distances[caching.group_share]
        recording = self._recording
        sizes = self._context - self._shared(caching) * (1 - 1 / self._sharers)
        # By engine and time of finish. Only a trajectory's latest turn holds tokens.
        places = np.argsort(np.lexsort((recording.finish_s, recording.engine))).tolist()
        ends = np.cumsum(np.bincount(recording.engine))[recording.engine].tolist()
        held, distances = np.zeros(len(places)), np.zeros((2, len(places)))
        earlier_turns, earlier_of_group = self._earlier_turn.tolist(), self._earlier_of_group.tolist()
        group_places = list(places)  # of the group's request so far that finishes last
        for request in self._order.tolist():
            if (earlier := earlier_turns[request]) != NONE:
                held[places[earlier]] = 0
                distances[0, request] = np.add.reduce(held[places[earlier] : ends[request]])
            if (earlier := earlier_of_group[request]) != NONE:
                distances[1, request] = np.add.reduce(held[group_places[earlier] + 1 : ends[request]])
                group_places[request] = max(places[request], group_places[earlier])
            held[places[request]] = sizes[request]
        return self._distances.setdefault(caching.group_share, distances)
