"""How long a GPU takes for one step. Plausible for 8 billion parameters on an A100, but not fitted."""

import math

_FIXED_US = 8000
_US_PER_REQUEST = 60
_US_PER_TOKEN = 70
_HIDDEN_COMPUTE_US = 3000  # a small batch's arithmetic hides behind reading the weights
_PADDED_TO_TOKENS = 8
_US_PER_CONTEXT_TOKEN = 0.08
_US_PER_ATTENDED_PAIR = 0.0026


def step_us(requests: int, tokens: int, context_tokens: int, attended_pairs: int) -> float:
    padded_tokens = math.ceil(tokens / _PADDED_TO_TOKENS) * _PADDED_TO_TOKENS
    return (
        _FIXED_US
        + _US_PER_REQUEST * requests
        + math.hypot(_HIDDEN_COMPUTE_US, _US_PER_TOKEN * padded_tokens)
        + _US_PER_CONTEXT_TOKEN * context_tokens
        + _US_PER_ATTENDED_PAIR * attended_pairs
    )
