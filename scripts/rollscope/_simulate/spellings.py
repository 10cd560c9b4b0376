"""The ids under which engines record a request."""

import hashlib
import uuid
from typing import NamedTuple


class Spelling(NamedTuple):
    """Templates over `id` (the agent's), `hex` and `uuid`."""

    usual: str
    retry: str | None = None  # for the requests whose first try is lost
    prefill: str | None = None  # for the prefill engine; `usual` is then the decode engine's


SPELLINGS = {
    "cmpl": Spelling("cmpl-{id}-0"),
    "chatcmpl": Spelling("chatcmpl-{id}"),
    "cmpl_h": Spelling("cmpl-{id}-h-0"),
    "cmpl_h_hex": Spelling("cmpl-{id}-h-{hex}-0"),
    "chatcmpl_h_hex": Spelling("chatcmpl-{id}-h-{hex}"),
    "cmpl_retry": Spelling("cmpl-{id}-h-{hex}-0", retry="cmpl-{id}-h-{hex}-r1-0"),
    "cmpl_h_h_retry": Spelling("cmpl-{id}-h-0", retry="cmpl-{id}-h-h-r1-0"),
    "chatcmpl_retry": Spelling("chatcmpl-{id}-h-{hex}", retry="chatcmpl-{id}-h-{hex}-r2"),
    "cmpl_prefill_decode": Spelling("cmpl-{id}-d-0", prefill="cmpl-{id}-p-0"),
    "chatcmpl_prefill_decode": Spelling("chatcmpl-{id}-d-{hex}", prefill="chatcmpl-{id}-p-{hex}"),
    "proxy": Spelling("chatcmpl-{uuid}"),
}

_VERSION_WRAPPERS = {"none": "{}", "hex": "{}-{{suffix}}", "index_and_hex": "0_{}-{{suffix}}"}


def with_suffix(spelling: Spelling, suffix: str) -> Spelling:
    """Add what vLLM 0.14 and later put around an id."""
    wrap = _VERSION_WRAPPERS[suffix].format
    return Spelling._make(template and wrap(template) for template in spelling)


def spell(template: str, request_id: str, tick: float) -> str:
    """The random-looking parts are a hash, so that every source gives a request the same id."""
    if template.count("{") == 1 and "{id}" in template:
        return template.format(id=request_id)
    digest = hashlib.sha256(f"{request_id}{tick}".encode()).hexdigest()
    fresh = uuid.UUID(digest[32:], version=4) if "{uuid}" in template else None
    return template.format(id=request_id, hex=digest[:8], suffix=digest[8:16], uuid=fresh)
