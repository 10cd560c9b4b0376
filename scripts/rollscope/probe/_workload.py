"""What the probe sends: trajectories of steps. `Prompts` makes the same ones for every engine."""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rollscope._base.errors import RollscopeError

Prompt = str | list[int]

_DEFAULT_REQUESTS = 32  # enough for the diagnosis to compare engines' decode speeds

# Each is one token in common vocabularies, so that a prompt of n words has about n tokens.
_WORDS = (
    "time year people way day man thing life child world school state family group country problem hand "
    "part place case week company system program question work number night point home water room mother "
    "area money story fact month book eye job word business side kind head house service friend power hour"
)


@dataclass(frozen=True)
class Step:
    address: str
    prompt: Callable[[list[int] | None], Prompt]  # given the token ids of the reply before, if known
    max_tokens: int
    ignore_eos: bool
    pause_s: float = 0  # before the call
    tool_s: float | None = None  # after it
    tool: str | None = None


@dataclass(frozen=True)
class Trajectory:
    app_id: str
    steps: list[Step]
    prompt_group: str | None = None


class Prompts:
    """The same requests at the same concurrency on every engine.

    `prompts` are texts or lists of token ids, used in turn. Without them, each request has fresh random
    words, which no cache holds, and a reply of a set length between half of `max_tokens` and all of it.
    """

    first_iteration = 1

    def __init__(
        self,
        prompts: Sequence[str | Sequence[int]] | None = None,
        *,
        requests: int | None = None,
        concurrency: int = 4,
        max_tokens: int = 128,
        prompt_words: int = 128,
    ) -> None:
        if isinstance(prompts, str) or (prompts is not None and len(prompts) == 0):
            raise RollscopeError("prompts must be a list of at least one prompt")
        self._prompts = [_checked(each, f"prompt {number}") for number, each in enumerate(prompts or (), 1)]
        if requests is None:
            requests = max(_DEFAULT_REQUESTS, 4 * concurrency, len(self._prompts))
        if min(requests, concurrency, max_tokens, prompt_words) < 1:
            raise RollscopeError("requests, concurrency, max_tokens and prompt_words must be at least 1")
        self._requests, self._concurrency = requests, min(concurrency, requests)
        self._max_tokens, self._prompt_words = max_tokens, prompt_words

    def __str__(self) -> str:
        return f"{self._requests} requests to each engine, {self._concurrency} at a time"

    def _request_count(self, engines: int) -> int:
        return self._requests * engines

    def _trajectories(self, addresses: Sequence[str]) -> list[Trajectory]:
        """Each of the concurrent senders is a trajectory, so that all begin together as in a rollout."""
        requests = [self._request(index) for index in range(self._requests)]
        return [
            Trajectory(
                f"engine{engine}_sender{sender + 1}",
                [self._step(address, *request) for request in requests[sender :: self._concurrency]],
            )
            for engine, address in enumerate(addresses, 1)
            for sender in range(self._concurrency)
        ]

    def _request(self, index: int) -> tuple[Prompt, int]:
        if self._prompts:
            return self._prompts[index % len(self._prompts)], self._max_tokens
        # Equal lengths would keep the senders in step, and read as a length cap in the diagnosis.
        length = random.Random(index).randint((self._max_tokens + 1) // 2, self._max_tokens)
        return " ".join(random.Random().choices(_WORDS.split(), k=self._prompt_words)), length

    def _step(self, address: str, prompt: Prompt, max_tokens: int) -> Step:
        return Step(address, lambda _: prompt, max_tokens, ignore_eos=not self._prompts)


def read_prompts(path: Path) -> list[Prompt]:
    """One prompt a line: JSON in a .jsonl file, plain text in any other."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise RollscopeError(f"{path} is not UTF-8 text") from None
    prompts = [
        _from_json(line, f"{path}, line {number}") if path.suffix.lower() == ".jsonl" else line
        for number, line in enumerate(lines, 1)
        if line.strip()
    ]
    if not prompts:
        raise RollscopeError(f"{path} has no prompts")
    return prompts


def _from_json(line: str, label: str) -> Prompt:
    try:
        value = json.loads(line)
    except json.JSONDecodeError as error:
        raise RollscopeError(f"{label} is not JSON: {error.msg}") from None
    if isinstance(value, dict):
        return _checked(value.get("prompt"), f"{label}: `prompt`")
    return _checked(value, label)


def _checked(prompt: object, label: str) -> Prompt:
    if prompt and isinstance(prompt, str):
        return prompt
    if isinstance(prompt, list | tuple) and prompt and all(type(id_) is int and id_ >= 0 for id_ in prompt):
        return list(prompt)
    raise RollscopeError(f"{label} is neither text nor a list of token ids")
