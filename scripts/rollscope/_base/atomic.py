"""Write files so that a kill or a full disk never leaves half of one under its name."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

_PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL_SUFFIX}")
    try:
        yield partial
        partial.replace(path)
    finally:
        remove(partial)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_partials(folder: Path, *, below: bool = True) -> None:
    """The scratch files that a kill left."""
    name = f".{'[0-9a-f]' * 32}{_PARTIAL_SUFFIX}"
    for path in list(folder.rglob(name) if below else folder.glob(name)):
        remove(path)


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def write_json(path: str | Path, value: object, indent: int | None = None) -> None:
    text = msgspec.json.encode(value)
    with replacing(path) as partial:
        partial.write_bytes((msgspec.json.format(text, indent=indent) if indent else text) + b"\n")


def read_json(path: str | Path) -> Any:
    return msgspec.json.decode(Path(path).read_bytes())
