"""A run as the main process found it. Cluster jobs read this snapshot, as the run may have grown since."""

import json
from dataclasses import dataclass
from typing import Any

import msgspec

from rollscope._base import atomic, layout
from rollscope._base.errors import RollscopeError
from rollscope._base.problems import Problem
from rollscope._workflow.batches import Batch, Cuts
from rollscope._workflow.discovery import SourceFile
from rollscope._workflow.stamps import digest

_REPLACED = "a later run on this out_dir has replaced the one that submitted this job."


@dataclass(frozen=True)
class Run:
    settings: dict[str, Any]
    code_digest: str
    file_counts: dict[str, int]  # by source
    batches: dict[str, Batch]
    cuts: dict[str, Cuts]
    problems: list[Problem]  # met while searching
    prompt_files: dict[str, SourceFile]  # by a digest of all that a file's strings depend on

    @property
    def out_dir(self) -> str:
        return str(self.settings["out_dir"])

    @property
    def size(self) -> int:
        return sum(batch.size for batch in self.batches.values())

    @property
    def catalog(self) -> str:
        return layout.CATALOG.format(digest=self._digest)

    @property
    def placement(self) -> str:
        return layout.PLACEMENT.format(digest=self._digest)

    @property
    def prompt_facts(self) -> str:
        return layout.PROMPT_FACTS.format(digest=digest([*self.prompt_files], self.settings["null_prompt"]))

    @property
    def _digest(self) -> str:
        return digest(list(self.batches), self.problems, self.code_digest)

    def batch(self, name: str) -> Batch:
        if name not in self.batches:
            raise RollscopeError(_REPLACED)
        return self.batches[name]

    def prompt_file(self, name: str) -> SourceFile:
        if name not in self.prompt_files:
            raise RollscopeError(_REPLACED)
        return self.prompt_files[name]

    def save(self) -> None:
        atomic.write_text(layout.SNAPSHOT, json.dumps(msgspec.to_builtins(self)))

    @staticmethod
    def load() -> "Run":
        return msgspec.convert(atomic.read_json(layout.SNAPSHOT), Run)
