"""The prompts. Each comes back once an epoch, as long and as difficult as before."""

import hashlib
from typing import NamedTuple

from rollscope._simulate.randomness import stream

_TASKS = (
    "Find the sum of all primes below {n}.",
    "Which city had {n} thousand inhabitants in 1950? Cite a source.",
    "Write a function that returns the {n}th Catalan number, and test it.",
    "A train covers {n} km in 3 hours. How far does it go in 50 minutes?",
    "求 {n} 的所有正因数之和。",
)


class Prompt(NamedTuple):
    row: int
    text: str
    digest: str
    tokens: int
    difficulty: float  # scales the number of steps and the length of the replies


def prompt_text(row: int) -> str:
    return _TASKS[row % len(_TASKS)].format(n=104 + 10 * row)


def batch(seed: int, dataset_size: int, first: int, count: int) -> list[Prompt]:
    """Draws `first` to `first + count` from the data set, which is shuffled anew each epoch."""
    places = [divmod(draw, dataset_size) for draw in range(first, first + count)]
    epochs = {epoch for epoch, _ in places}
    orders = {epoch: stream(seed, "epoch", epoch).permutation(dataset_size) for epoch in epochs}
    return [_prompt(seed, int(orders[epoch][place])) for epoch, place in places]


def _prompt(seed: int, row: int) -> Prompt:
    random = stream(seed, "prompt", row)
    text = prompt_text(row)
    digest = hashlib.sha256(text.encode()).hexdigest()[:32]
    return Prompt(row, text, digest, round(1000 * random.lognormal(0, 0.3)), random.lognormal(0, 0.1))
