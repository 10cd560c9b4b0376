"""What is done to the text of a prompt: its hash and its clean-up."""

import hashlib
import re
from collections.abc import Iterable

from rollscope._base.errors import RollscopeError


def hash_of(text: str) -> str:
    """As the trainer puts it at the start of `trajectory_id`."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Cleaner:
    """Removes what the patterns match, one after another, then collapses white space."""

    def __init__(self, patterns: str | Iterable[str] | None) -> None:
        self.patterns = [patterns] if isinstance(patterns, str) else list(patterns or ())
        try:
            self._expressions = [re.compile(pattern) for pattern in self.patterns]
        except re.error as error:
            raise RollscopeError(
                f"prompt_remove_patterns: {error.pattern!r} is not a regular expression: {error}."
            ) from error

    def __call__(self, text: str) -> str:
        for expression in self._expressions:
            text = expression.sub("", text)
        return " ".join(text.split())
