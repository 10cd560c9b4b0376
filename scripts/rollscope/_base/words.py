"""The words of every output, from a file for each language in _locales/."""

import tomllib
from collections.abc import Mapping
from functools import cache, reduce
from operator import getitem
from typing import Any

from rollscope._base import pipeline_files

LANGUAGES = ("en", "zh")

Fields = Mapping[str, Any]  # the values that words are about, such as a part of summary.json

# Something to say in a language that is chosen later. It is plain JSON, so that it can be stored.
Phrase = Mapping[str, Any]


@cache
def locale(language: str) -> dict[str, Any]:
    return tomllib.loads((pipeline_files.LOCALES / f"{language}.toml").read_text("utf-8"))


def phrase(key: str, /, **fields: object) -> Phrase:
    """`key` is a dotted path in the locale files. A field may be a phrase itself."""
    return {"key": key, **fields}


def say(what: Phrase | str, language: str = "en") -> str:
    """A plain text, such as the operating system's, is left as it is."""
    if isinstance(what, str):
        return what
    template: Any = reduce(getitem, what["key"].split("."), locale(language))
    fields = {
        name: say(value, language) if isinstance(value, dict) else value for name, value in what.items()
    }
    return str(template.format_map(fields))
