"""One writer per input format. Each turns the truth into what that source would have recorded."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from rollscope._base.atomic import replacing
from rollscope._simulate.layout import Layout
from rollscope._simulate.scenario import Scenario
from rollscope._simulate.truth import Iteration


@dataclass
class SourceWriter(ABC):
    run_dir: Path
    scenario: Scenario
    layout: Layout
    paths: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:  # noqa: B027
        """Set up what the writer keeps between iterations, if anything."""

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
