"""Varied recorded runs on stepwise engines, and the changes that a user might ask about each."""

import random
from dataclasses import dataclass

from rollscope._simulate import Layout, Scenario

_ROUTERS = ("sticky", "round_robin", "least_loaded", "cache_aware")
_LEAST_SHARE = 8  # trajectories in flight per engine
_LEAST_KV_TOKENS = 16_384  # more than the longest request
# Per trajectory in flight, whose context grows from about 1,000 tokens to about 5,500.
_TIGHT_KV_TOKENS = 2560
_ROOMY_KV_TOKENS = 16_384


@dataclass(frozen=True)
class Setup:
    scenario: Scenario
    has_cached_len: bool
    states_limits: bool
    changes: dict  # by name, the values to ask about

    @property
    def layout(self):
        return Layout(sources=["steps"] if self.has_cached_len else ["app_stats", "dumps"])

    @property
    def settings(self):
        limits = {
            "engine_max_num_seqs": self.scenario.capacity,
            "engine_kv_tokens": self.scenario.kv_tokens,
            "engine_max_num_batched_tokens": self.scenario.max_num_batched_tokens,
            "engine_prefix_cache": str(self.scenario.prefix_cache).lower(),
        }
        return limits if self.states_limits else {}

    def __str__(self):
        run = self.scenario
        return (
            f"seed {run.seed}: {run.trajectories} trajectories, {run.concurrency or 'all'} at once, "
            f"{run.engines} engine(s){', one slow' if run.faults else ''}, {run.routing}, "
            f"{run.capacity} slots, KV {run.kv_tokens}, budget {run.max_num_batched_tokens}, "
            f"cache {'on' if run.prefix_cache else 'off'}, tools x{run.tool_scale}, "
            f"{'+'.join(self.layout.sources)}, limits {'stated' if self.states_limits else 'inferred'}"
        )


def draw_setup(seed):
    draw = random.Random(seed)
    trajectories = draw.choice([32, 64, 96, 128])
    concurrency = trajectories // 2 if draw.random() < 0.25 else None
    in_flight = concurrency or trajectories
    engines = draw.choice([count for count in (1, 2, 2, 4, 4, 8) if count * _LEAST_SHARE <= in_flight])
    share = in_flight // engines
    slots_bind, kv_binds = draw.random() < 0.35, draw.random() < 0.35
    scenario = Scenario(
        seed=seed,
        iterations=1,
        engine_model="stepwise",
        trajectories=trajectories,
        concurrency=concurrency,
        engines=engines,
        routing=draw.choice(_ROUTERS) if engines > 1 else "sticky",
        capacity=share // 2 if slots_bind else 256,
        kv_tokens=share * (_TIGHT_KV_TOKENS if kv_binds else _ROOMY_KV_TOKENS),
        max_num_batched_tokens=draw.choice([512, 2048, 8192]),
        prefix_cache=draw.random() < 0.8,
        tool_scale=draw.choice([1, 1, 4]),
        faults={"slow_engine": 1.5} if engines > 1 and draw.random() < 0.2 else {},
    )
    changes = _draw_changes(scenario, share, slots_bind, kv_binds, draw)
    # By the seed, so that any four in a row cover the four combinations.
    return Setup(scenario, has_cached_len=seed % 2 == 0, states_limits=seed % 4 < 2, changes=changes)


def _draw_changes(run, share, slots_bind, kv_binds, draw):
    """Half or twice a limit that would not bind even then proves nothing, so it is set to bind instead."""
    kv_tokens = _half_and_twice(run.kv_tokens) if kv_binds else [share * _TIGHT_KV_TOKENS]
    other_routers = [router for router in _ROUTERS if router != run.routing]
    changes = {
        # With a slow engine, a number does not say whether that one goes, stays or is copied.
        "engines": [] if run.faults else _half_and_twice(run.engines),
        "max_num_seqs": _half_and_twice(run.capacity) if slots_bind else [share // 2],
        "kv_tokens": [tokens for tokens in kv_tokens if tokens >= _LEAST_KV_TOKENS],
        "max_num_batched_tokens": [4096 if run.max_num_batched_tokens == 512 else 256],
        "prefix_cache": ["off" if run.prefix_cache else "on"],
        "router": draw.sample(other_routers, 2) if run.engines > 1 else [],
        "concurrency": [run.concurrency // 2, "none"] if run.concurrency else [run.trajectories // 2],
        "max_tokens": [draw.choice([64, 128, 256])],
        "tool_scale": [draw.choice([0, 0.5, 2, 4])],
        "keep_groups": [draw.choice([0.5, 0.75])],
        "barrier": ["off"],
    }
    return {name: values for name, values in changes.items() if values}


def _half_and_twice(number):
    return [each for each in (number // 2, number * 2) if each]
