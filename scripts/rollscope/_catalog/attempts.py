"""Decide which episodes tell of the same attempt at an iteration.

An episode is one file's account of one iteration number: an app_stats file, a segment of a log, or
the lines of a steps file with that number.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rollscope._base import layout
from rollscope._formats.reading.restarts import RESTART_GAP_S


@dataclass(frozen=True)
class Episode:
    episode_no: int
    source: str
    file: str
    iteration: int
    start: int  # its place in its file
    first_tick: float | None  # of the trajectories that it won
    last_tick: float | None
    winners: dict[int, int]  # how many of its trajectories each episode won

    @property
    def begins(self) -> float:
        return math.inf if self.first_tick is None else self.first_tick

    @property
    def ends(self) -> float:
        return -math.inf if self.last_tick is None else self.last_tick


def iteration_keys(episodes: Sequence[Episode]) -> dict[int, str]:
    """The iteration of each episode that has one, by episode_no."""
    leaders = _leaders(episodes)
    by_number: defaultdict[int, list[Episode]] = defaultdict(list)
    for episode in episodes:
        if episode.episode_no in episode.winners and episode.episode_no not in leaders:
            by_number[_number(episode, episodes, leaders)].append(episode)

    keys = {}
    for number, candidates in by_number.items():
        attempts: list[list[Episode]] = []
        for episode in sorted(candidates, key=lambda episode: (episode.begins, episode.episode_no)):
            if not attempts or not any(_continues(earlier, episode, episodes) for earlier in attempts[-1]):
                attempts.append([])
            attempts[-1].append(episode)
            keys[episode.episode_no] = layout.key_of(number, len(attempts))

    for episode_no, leader in leaders.items():
        while leader.episode_no in leaders:
            leader = leaders[leader.episode_no]
        keys[episode_no] = keys[leader.episode_no]
    return keys


def _leaders(episodes: Sequence[Episode]) -> dict[int, Episode]:
    """An episode follows that of a better source which has most of its trajectories."""
    by_no = {episode.episode_no: episode for episode in episodes}
    return {
        episode.episode_no: by_no[winner_no]
        for episode in episodes
        for winner_no, won in episode.winners.items()
        if by_no[winner_no].source != episode.source and 2 * won > sum(episode.winners.values())
    }


def _number(episode: Episode, episodes: Sequence[Episode], leaders: dict[int, Episode]) -> int:
    """app_stats may count from 0 where the log counts from 1: keep to the count that has won nearby."""
    if episode.source == "app_stats" or not leaders:
        return episode.iteration
    neighbours = [other for other in episodes if other.file == episode.file and other.episode_no in leaders]
    if not neighbours:
        return episode.iteration
    nearest = min(
        neighbours, key=lambda other: (other.start > episode.start, abs(other.start - episode.start))
    )
    return max(0, episode.iteration + leaders[nearest.episode_no].iteration - nearest.iteration)


def _continues(earlier: Episode, later: Episode, episodes: Sequence[Episode]) -> bool:
    if earlier.episode_no in later.winners or later.episode_no in earlier.winners:
        return True
    if earlier.source == later.source == "app_stats":
        return False
    if later.begins <= earlier.ends:
        return True
    return (
        earlier.source == later.source == "steps"
        and (later.first_tick is None or later.begins - earlier.ends < RESTART_GAP_S)
        and not any(
            other.iteration != later.iteration and earlier.ends <= other.begins <= other.ends <= later.begins
            for other in episodes
        )
    )
