"""What the model knows of the engines."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from rollscope._model.recording import Floats, Integers


class StepCost(NamedTuple):
    """An engine's step takes the sum of these seconds, each times what it is named after."""

    step: float
    decoding_request: float
    context_token: float  # of the decoding requests
    prefill_token: float
    attended_token: float  # each prefill token attends to those before it
    # Where prefills stall nobody, each token delays its own request instead.
    unbatched_token: float = 0.0

    def prefill_s(self, tokens: Integers, position: Integers) -> Floats:
        """Without the steps that it is spread over."""
        return tokens * (
            self.prefill_token + self.unbatched_token + self.attended_token * (position + tokens / 2)
        )


@dataclass(frozen=True)
class Limits:
    """Of each engine. The names are those of the changes."""

    max_num_seqs: float = math.inf
    kv_tokens: float = math.inf
    max_num_batched_tokens: float = math.inf
    prefix_cache: bool = True


@dataclass(frozen=True)
class Fleet:
    cost: StepCost
    slowdowns: tuple[float, ...]  # one for each engine
    latency_s: float  # from a request's add tick until the scheduler sees it
    limits: Limits
    keeps_old_turns: bool = (
        True  # whether an engine still has a prefix after the trajectory has been elsewhere
    )
