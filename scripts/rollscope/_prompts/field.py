"""The prompts in one row of a data set."""

from typing import Any

from rollscope._base.words import phrase
from rollscope._formats.reading.salvage import MalformedError


def strings_of(row: object, field: str) -> list[str]:
    """The field holds a string, a list of strings, or chat messages."""
    value = _value(row, field)
    items: list[Any] = value if isinstance(value, list) else [value]
    if items and all(isinstance(item, str) for item in items):
        strings = items
    elif items and all(isinstance(item, dict) for item in items):
        strings = [_user_text(items, field)]
    else:
        raise MalformedError(phrase("reading.prompt.no_strings", field=field))
    try:
        "".join(strings).encode()
    except UnicodeError as error:
        raise MalformedError(phrase("reading.prompt.not_utf8", field=field)) from error
    return strings


def _value(row: object, field: str) -> object:
    if not isinstance(row, dict):
        raise MalformedError(phrase("reading.fault.is_not", expected=phrase("reading.expected.object")))
    value: object = row
    for name in [field] if field in row else field.split("."):
        if not isinstance(value, dict) or name not in value:
            raise MalformedError(phrase("reading.prompt.no_field", field=field))
        value = value[name]
    return value


def _user_text(messages: list[dict[str, object]], field: str) -> str:
    """The first user message is the one that the trainer hashes."""
    content = next((message.get("content") for message in messages if message.get("role") == "user"), None)
    parts = content if isinstance(content, list) else [content]
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    if not (strings := [text for text in texts if isinstance(text, str)]):
        raise MalformedError(phrase("reading.prompt.no_user_message", field=field))
    return "\n".join(strings)
