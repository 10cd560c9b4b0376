"""What all writers share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

import msgspec

from rollscope._base.atomic import replacing
from rollscope._simulate.layout import Layout
from rollscope._simulate.scenario import Scenario
from rollscope._simulate.truth import Iteration


class SourceWriter(ABC):
    def __init__(self, run_dir: Path, scenario: Scenario, layout: Layout) -> None:
        self.run_dir = run_dir
        self.scenario = scenario
        self.layout = layout
        self.paths: set[Path] = set()

    @abstractmethod
    def add(self, iteration: Iteration) -> None: ...

    def flush(self) -> None:  # noqa: B027 (most writers hold nothing back)
        """Bring the files up to date with the iterations added so far."""

    def write_json(self, path: Path, value: object) -> None:
        with replacing(path) as partial:
            partial.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=2))
        self.paths.add(path)

    def append(self, path: Path, content: bytes) -> None:
        """Grow a file in place, as a live run does."""
        with path.open("ab" if path in self.paths else "wb") as file:
            file.write(content)
        self.paths.add(path)

    def append_json_lines(self, path: Path, values: Iterable[object]) -> None:
        self.append(path, msgspec.json.Encoder().encode_lines(values))
