"""The safetensors files of one recipe. Each holds a batch, and is the only record that it was encoded."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rollscope._base import atomic, layout
from rollscope._prompts.embed import extra
from rollscope._workflow.digests import digest


@dataclass(frozen=True, slots=True)
class Entry:
    file: str  # relative to the text table
    tokens: int  # before the text was cut to the sequence length


class Shards:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.entries: dict[str, Entry] = {}  # by the tensor's name
        for path in sorted(Path(layout.TEXT_TABLE, folder).glob("*.safetensors")):
            self._note(path.name, _token_counts(path))

    def add(self, tensors: Mapping[str, Any], tokens: Mapping[str, int]) -> None:
        from safetensors.torch import save

        name = f"{digest(sorted(tensors))}.safetensors"
        with atomic.replacing(Path(layout.TEXT_TABLE, self._folder, name)) as partial:
            # Not save_file: a full disk is then an OSError, and the file's mode follows the umask.
            partial.write_bytes(save(dict(tensors), {"tokens": json.dumps(tokens)}))
        self._note(name, tokens)

    def _note(self, name: str, tokens: Mapping[str, int]) -> None:
        file = f"{self._folder}/{name}"
        self.entries |= {tensor: Entry(file, count) for tensor, count in tokens.items()}


def _token_counts(path: Path) -> dict[str, int]:
    """Nothing for a damaged file, so that its texts are encoded again."""
    extra.require()
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy") as shard:
            return dict(json.loads((shard.metadata() or {}).get("tokens", "{}")))
    except SafetensorError:
        return {}
