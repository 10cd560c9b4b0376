"""Look up the tensors that the target `text_table` stored. It needs PyTorch and safetensors, and no model."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from rollscope._base import layout
from rollscope._base.errors import RollscopeError
from rollscope._prompts.text import Cleaner

if TYPE_CHECKING:
    import torch

__all__ = ["TextTable", "lookup"]


class TextTable(Mapping[str, "torch.Tensor"]):
    """Maps a text to its bfloat16 tensor of [sequence length, hidden size], read from disk on demand.

    `path` is a run's out_dir, or its folder text_table. A text may be given as the data set has it:
    it is cleaned as the table's texts were.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        folder = Path(path).absolute()
        self._folder = folder / layout.TEXT_TABLE if (folder / layout.TEXT_TABLE).is_dir() else folder
        if not (self._folder / layout.TEXT_INDEX).is_file():
            raise RollscopeError(f"{path} has no text table. Build the target text_table first.")
        with pq.ParquetFile(self._folder / layout.TEXT_INDEX) as file:
            index = file.read()
        texts, *places = (index[name].to_pylist() for name in ("text", "file", "tensor", "tokens"))
        self._places: dict[str, tuple[str, str, int]] = dict(
            zip(texts, zip(*places, strict=True), strict=True)
        )
        self._clean = Cleaner(json.loads(index.schema.metadata[b"patterns"]))

    def __getitem__(self, text: str) -> "torch.Tensor":
        from safetensors import safe_open

        file, tensor, _ = self._place(text)
        with safe_open(self._folder / file, framework="pt") as shard:
            return shard.get_tensor(tensor)

    def __contains__(self, text: object) -> bool:
        return isinstance(text, str) and (text in self._places or self._clean(text) in self._places)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def token_count(self, text: str) -> int:
        """How many rows of the text's tensor are not padding."""
        return self._place(text)[2]

    def _place(self, text: str) -> tuple[str, str, int]:
        # As it is first: cleaning a cleaned text may remove more.
        return self._places.get(text) or self._places[self._clean(text)]


def lookup(path: str | os.PathLike[str], text: str) -> "torch.Tensor":
    """One text's tensor. It reads the index each time: for many texts, keep a `TextTable`."""
    return TextTable(path)[text]
