"""What the agents asked of the engines, apart from when the engines answered."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rollscope._model.recording import NONE, Flags, Floats, Integers, Recording


@dataclass(frozen=True)
class Prefixes:
    """For each request, the tokens of its prompt that a cache could hold."""

    reusable: Integers  # from its trajectory's earlier turns or its group
    shared: Integers  # of those, the ones that its whole group has
    common: int = 0  # what every prompt starts with, and no cache loses


@dataclass(frozen=True)
class Workload:
    # For each request:
    chain: Integers
    parent: Integers
    engine: Integers
    prompt: Integers
    output: Integers
    reusable: Integers
    shared: Integers
    gap_s: Floats  # from its parent's finish, or its chain's start, to its arrival
    # For each chain:
    start_s: Floats  # at the earliest
    tail_s: Floats  # from its last finish to its end
    group: Integers

    common: int
    concurrency: float = math.inf
    handover_s: float = 0.0  # under a cap, from one chain's end to the next one's start


def recorded_workload(recording: Recording, prefixes: Prefixes) -> Workload:
    chains, parent = recording.chains, recording.parent
    before_s = np.where(parent == NONE, chains.start_s[recording.chain], recording.finish_s[parent])
    last = _last_requests(recording)
    concurrency, handover_s = _concurrency_cap(chains.start_s, chains.end_s)
    first_wave_s = chains.start_s[int(min(concurrency, len(last))) - 1]
    return Workload(
        recording.chain,
        parent,
        recording.engine,
        recording.prompt,
        recording.output,
        prefixes.reusable,
        prefixes.shared,
        gap_s=recording.add_s - before_s,
        start_s=chains.start_s if math.isinf(concurrency) else np.minimum(chains.start_s, first_wave_s),
        tail_s=chains.end_s - np.where(last == NONE, chains.start_s, recording.finish_s[last]),
        group=chains.group,
        common=prefixes.common,
        concurrency=concurrency,
        handover_s=handover_s,
    )


def alone(recording: Recording, prefixes: Prefixes, picked: Flags) -> Workload:
    """Some requests without the rest, each arriving when it did."""
    count = int(picked.sum())
    copied = (recording.engine, recording.prompt, recording.output, prefixes.reusable, prefixes.shared)
    engine, prompt, output, reusable, shared = (each[picked] for each in copied)
    return Workload(
        *(np.arange(count), np.full(count, NONE), engine, prompt, output, reusable, shared),
        gap_s=np.zeros(count),
        start_s=recording.add_s[picked],
        tail_s=np.zeros(count),
        group=recording.chains.group[recording.chain[picked]],
        common=prefixes.common,
    )


def with_tools_scaled(
    workload: Workload, recording: Recording, factors: Floats, lead_factor: float
) -> Workload:
    """`factors` are for the tools after each request, and `lead_factor` for those before a chain's first."""
    chain, parent = recording.chain, recording.parent
    count = len(workload.start_s)
    lead_s = np.maximum(recording.chains.tool_s - np.bincount(chain, recording.tool_s, count), 0)
    last = _last_requests(recording)

    def scaled(wait_s: Floats, after: Integers, leads_s: Floats) -> Floats:
        tool_s = np.minimum(np.where(after == NONE, leads_s, recording.tool_s[after]), np.maximum(wait_s, 0))
        return np.asarray(wait_s + (np.where(after == NONE, lead_factor, factors[after]) - 1) * tool_s)

    gap_s, tail_s = scaled(workload.gap_s, parent, lead_s[chain]), scaled(workload.tail_s, last, lead_s)
    return replace(workload, gap_s=gap_s, tail_s=tail_s)


def with_replies_cut(workload: Workload, max_tokens: int, are_in_prompts: bool = True) -> Workload:
    """What is cut from a reply is missing from the later prompts too, if those hold the replies."""
    output = np.minimum(workload.output, max_tokens)
    cuts, missing = ((workload.output - output) * are_in_prompts).tolist(), [0] * len(output)
    for request, parent in enumerate(workload.parent.tolist()):
        if parent != NONE:
            missing[request] = missing[parent] + cuts[parent]
    prompt = np.maximum(workload.prompt - missing, workload.shared + 1)
    reusable = np.clip(workload.reusable - missing, workload.shared, prompt - 1)
    return replace(workload, prompt=prompt, output=output, reusable=reusable)


def repeated(workload: Workload, laps: int) -> Workload:
    """The same work again and again as other prompts, with as many chains in flight as one lap has."""
    chains = len(workload.start_s)

    def numbered_on(indices: Integers, count: int) -> Integers:
        return np.concatenate([np.where(indices == NONE, NONE, indices + lap * count) for lap in range(laps)])

    alike = ("engine", "prompt", "output", "reusable", "shared", "gap_s", "start_s", "tail_s")
    return replace(
        workload,
        chain=numbered_on(workload.chain, chains),
        parent=numbered_on(workload.parent, len(workload.parent)),
        group=numbered_on(workload.group, chains),
        concurrency=min(workload.concurrency, chains),
        **{name: np.tile(getattr(workload, name), laps) for name in alike},  # type: ignore[arg-type]
    )


def most_at_once(start_s: Floats, end_s: Floats) -> int:
    # A start may be stamped a moment before the end that made room for it.
    ended = np.sort(end_s).searchsorted(np.sort(start_s) + 1e-3)
    return int(np.max(np.arange(1, len(start_s) + 1) - ended))


def _last_requests(recording: Recording) -> Integers:
    last = np.full(len(recording.chains.start_s), NONE)
    by_finish = np.argsort(recording.finish_s, kind="stable")
    np.maximum.at(last, recording.chain[by_finish], np.arange(len(by_finish)))
    return np.where(last == NONE, NONE, by_finish[last])


def _concurrency_cap(start_s: Floats, end_s: Floats) -> tuple[float, float]:
    """Under a cap, each chain after the first wave starts just after another has ended."""
    starts_s, ends_s = np.sort(start_s), np.sort(end_s)
    peak = most_at_once(start_s, end_s)
    handovers_s = starts_s[peak:] - ends_s[: len(ends_s) - peak]
    if not len(handovers_s) or peak < 1:
        return math.inf, 0.0
    usual_s = float(np.median(handovers_s))
    life_s = np.median(end_s - start_s)
    # Requests that arrive at random look like a loose cap, but they don't begin with a whole wave at once.
    began_together = starts_s[peak - 1] - starts_s[0] < 0.1 * life_s
    is_prompt = np.quantile(np.abs(handovers_s - usual_s), 0.8) < (0.1 if began_together else 0.01) * life_s
    return (peak, usual_s) if is_prompt and usual_s < 0.25 * life_s else (math.inf, 0.0)
