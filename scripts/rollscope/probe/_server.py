"""A server that the user named: where it is, and the credentials that only it may see."""

import base64
import re
from dataclasses import dataclass, field

from yarl import URL

from rollscope._base.errors import RollscopeError

_API_PATH = re.compile(r"(/v1(/completions|/chat/completions)?)?/*$")
_MESSAGE_LENGTH = 300


@dataclass(frozen=True)
class Server:
    root: URL  # without credentials, and without /v1
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def parse(cls, text: str, api_key: str, label: str) -> "Server":
        """Errors name the URL by `label`, since a misspelt one may hold a password anywhere."""
        try:
            url = URL(text if "://" in text else f"http://{text}")
            is_plain = url.scheme in ("http", "https") and url.host and url.port and "@" not in url.path
        except ValueError:
            is_plain = False
        if not is_plain or url.query_string or url.fragment:
            raise RollscopeError(f"{label} is not of the form http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]")
        root = url.origin().with_path(_API_PATH.sub("", url.path, count=1))
        if url.user or url.password:
            token = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
            return cls(root, {"Authorization": f"Basic {token}"}, (token, url.password or url.user or ""))
        if not (api_key.isascii() and api_key.isprintable()):
            raise RollscopeError("the API key has characters that can't go in an HTTP header")
        if api_key:
            return cls(root, {"Authorization": f"Bearer {api_key}"}, (api_key,))
        return cls(root, {}, ())

    @property
    def address(self) -> str:
        """Its name in every output."""
        return str(self.root).partition("://")[2].rstrip("/")

    def quote(self, message: str) -> str:
        """A message from or about this server as one short line. Servers repeat a key that they refuse."""
        for secret in self.secrets:
            message = message.replace(secret, "***")
        printable = "".join(character if character.isprintable() else " " for character in message)
        return " ".join(printable.split())[:_MESSAGE_LENGTH]
