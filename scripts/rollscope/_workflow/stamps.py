"""Files that stand for what is not a file, so that Snakemake's mtimes tell what to run again."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rollscope._base import atomic, layout, pipeline_files


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]


def code_digest() -> str:
    """Changes with any edit or upgrade of the modules, the rules or the SQL."""
    checksum = hashlib.sha256(pipeline_files.SNAKEFILE.read_bytes())
    for folder in (pipeline_files.PACKAGE, pipeline_files.ROOT / "workflow"):
        for path in sorted(folder.rglob("[!.]*")):
            if path.is_file() and path.parent.name != "__pycache__":
                checksum.update(path.read_bytes())
    return checksum.hexdigest()


def renew(path: str | Path, value: object) -> None:
    """Write the stamp only if its value changed."""
    text = json.dumps(value, sort_keys=True)
    if not Path(path).exists() or Path(path).read_text(encoding="utf-8") != text:
        atomic.write_text(path, text)


def renew_settings(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        renew(layout.SETTING.format(name=name), value)


def of_settings(*names: str) -> list[str]:
    """A rule lists these as inputs, and so runs again when one of its settings changes."""
    return [layout.SETTING.format(name=name) for name in names]


def read_settings(stamps: Iterable[str]) -> dict[str, Any]:
    return {Path(stamp).stem: atomic.read_json(stamp) for stamp in stamps}
