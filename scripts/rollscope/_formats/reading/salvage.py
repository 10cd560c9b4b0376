"""Keep what can be kept of JSON that msgspec refused. What damage costs follows from the declared types.

| Damage in | Costs |
|---|---|
| a field with a default | that value, as `bad_value` |
| a field without one | the struct. A `__post_init__` can refuse it too, with MalformedError |
| a struct in a list or a dict | that entry, as `bad_record` |
"""

import re
import reprlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from rollscope._base.problems import ProblemLog
from rollscope._base.words import Phrase, phrase
from rollscope._formats.reading.values import DESCRIPTIONS, Tick, finer_unit

_NUMERAL = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")
_SHORT = reprlib.Repr()  # of examples, which can then be written as UTF-8 whatever the value
_SHORT.maxstring, _SHORT.maxlevel = 120, 2


class MalformedError(Exception):
    """A file, a line or an entry is of no use."""

    def __init__(self, fault: Phrase | str, position: Phrase | str = "") -> None:
        """`fault` completes "The file ...". `position` is that of a syntax error."""
        self.fault, self.position = fault, position


@dataclass(frozen=True)
class _Type:
    """What a declared type asks for."""

    decoder: msgspec.json.Decoder[Any]
    plain: Any  # a struct, list, dict, str or float; else None
    parts: tuple[Any, ...]  # a struct's fields, or a container's types of key and item
    holds_structs: bool
    expected: Phrase


@dataclass(frozen=True)
class Salvage:
    """Lists what one file loses."""

    problems: ProblemLog
    file: str

    def whole(self, declared: Any, value: object, name: str = "") -> Any:
        """`value` as the declared type, less the parts that it can do without. Raises MalformedError."""
        wanted = _type(declared)
        if declared in (Any, object):
            return value
        if not wanted.holds_structs:
            return self._scalar(wanted, value, name)
        if not isinstance(value, list if wanted.plain is list else dict):
            raise MalformedError(phrase("reading.fault.is_not", expected=wanted.expected))
        if wanted.plain in (list, dict):
            return self._entries(wanted, value, name)
        own = Salvage(ProblemLog(), self.file)  # a struct that is left out is not also listed for its values
        struct = own._struct(wanted, value)
        self.problems.extend(own.problems.rows())
        return struct

    def value(self, name: str, declared: Any, value: Any) -> Any:
        """As `whole`, for something that its record can do without: damage is listed, and gives None."""
        with suppress(MalformedError):
            return None if value is None else self.whole(declared, value, name)
        wanted = _type(declared)
        if declared == Tick and isinstance(value, int | float) and (unit := finer_unit(value)):
            self._list("bad_value", "reading.value.finer_unit", value, name=name, unit=unit)
        elif not (wanted.holds_structs and wanted.plain in (list, dict)):
            self._list("bad_value", "reading.value.bad", value, name=name, expected=wanted.expected)
        elif value:
            is_keyed = isinstance(value, dict) and all(isinstance(entry, dict) for entry in value.values())
            fault = phrase("reading.fault.is_not", expected=wanted.expected)
            count = len(value) if is_keyed else 1
            self._list("bad_record", "reading.field_left_out", value, count, name=name, fault=fault)
        return None

    def skip(self, name: str, fault: Phrase | str, example: object, count: int = 1) -> None:
        """List entries of the field `name` that are left out."""
        self._list("bad_record", "reading.entry_left_out", example, count, name=name, fault=fault)

    def _struct(self, wanted: _Type, given: Any) -> Any:
        kept = {}
        for field in wanted.parts:
            name = field.encode_name
            if field.required:
                try:
                    kept[field.name] = self.whole(field.type, given.get(name), name)
                except MalformedError:
                    fault = phrase("reading.fault.lacks", name=name, expected=_type(field.type).expected)
                    raise MalformedError(fault) from None
            elif (value := self.value(name, field.type, given.get(name))) is not None:
                kept[field.name] = value
        return wanted.plain(**kept)

    def _entries(self, wanted: _Type, given: Any, name: str) -> Any:
        is_list, kept = wanted.plain is list, {}
        for key, entry in enumerate(given) if is_list else given.items():
            try:
                if not is_list and self.value(name, wanted.parts[0], key) is None:
                    raise MalformedError(phrase("reading.fault.no_id"))
                kept[key] = self.whole(wanted.parts[-1], entry, name)
            except MalformedError as error:
                self.skip(name, error.fault, {key: entry})
        return list(kept.values()) if is_list else kept

    def _scalar(self, wanted: _Type, value: object, name: str) -> Any:
        meant, repair = value, None
        if wanted.plain is float and isinstance(value, str) and _NUMERAL.fullmatch(value):
            meant, repair = float(value), "reading.value.number_as_text"
        elif wanted.plain is str and type(value) is int:
            meant, repair = str(value), "reading.value.text_as_number"
        if isinstance(meant, float) and meant.is_integer() and abs(meant) < 2**53:
            meant = int(meant)
        # A lone surrogate can't be encoded, and NaN and Infinity are encoded as null.
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            if (checked := wanted.decoder.decode(msgspec.json.encode(meant))) is not None or value is None:
                if repair:
                    self._list("repaired_value", repair, value, name=name)
                return checked
        raise MalformedError(phrase("reading.fault.is_not", expected=wanted.expected))

    def _list(self, kind: str, key: str, example: object, count: int = 1, **fields: object) -> None:
        self.problems.add(kind, self.file, phrase(key, **fields), _SHORT.repr(example), count)


def decoder_of(declared: Any) -> msgspec.json.Decoder[Any]:
    return _type(declared).decoder


@cache
def _type(declared: Any) -> _Type:
    members = get_args(declared) if get_origin(declared) in (Union, UnionType) else [declared]
    bare = {get_args(each)[0] if get_origin(each) is Annotated else each for each in members} - {NoneType}
    only: Any = next(iter(bare)) if len(bare) == 1 else None
    plain, parts, holds_structs, kind = None, get_args(only), False, "other"
    if get_origin(only) in (list, dict):
        plain, holds_structs = get_origin(only), _type(parts[-1]).holds_structs
        kind = "list" if plain is list else "object"
    elif isinstance(only, type) and issubclass(only, msgspec.Struct):
        plain, parts, holds_structs, kind = only, msgspec.structs.fields(only), True, "object"
    elif bare <= {int, float}:
        plain, kind = float, "number"
    elif bare <= {str, int}:
        plain, kind = (str, "text") if only else (None, "name")
    expected = phrase(f"reading.expected.{DESCRIPTIONS.get(declared, kind)}")
    return _Type(msgspec.json.Decoder(declared), plain, parts, holds_structs, expected)
