"""A job takes a shard of a stage's work, and redoes only those of its members whose digest changed.

Snakemake knows the job by its receipt, which lists each member's digest and files. The receipt's name is made
from those digests, so Snakemake runs the job exactly when no receipt vouches for what is now wanted.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from rollscope._base import atomic, layout
from rollscope._workflow.digests import digest

# However long the run, so that neither the plan nor a cluster's queue grows with it.
MOST_SHARDS = 24
# So many neighbours share a shard, and with it their converted parts and their SQL statements.
ITERATIONS_IN_A_ROW = 12


class Done(msgspec.Struct):
    digest: str
    files: list[str]
    result: Any = None

    def has_files(self) -> bool:
        return all(map(os.path.exists, self.files))


Receipt = dict[str, Done]  # by member


@dataclass(frozen=True)
class Shard:
    stage: str
    number: int
    digests: dict[str, str]  # by member, of all that its files depend on

    def name(self, basis: str | None) -> str:
        """Its receipt's name. The last part counts up when a file that the receipt lists has gone missing."""
        stem = f"{self.number}-{digest(self.digests, basis)}"
        for path in self._receipts(stem):
            is_whole = all(done.has_files() for done in read_receipt(path).values())
            return path.stem if is_whole else f"{stem}-{int(path.stem.rpartition('-')[2]) + 1}"
        return f"{stem}-0"

    def redo(self, receipt: str, work: Callable[[list[str], Receipt], Receipt]) -> str:
        """Give `work` the stale members and the earlier receipt. Returns a line for the job's log.

        The earlier receipt is removed first, so that after a kill none vouches for files that were replaced.
        Snakemake removes it when the job is forced, and then all is redone.
        """
        earlier: Receipt = {}
        for path in self._receipts(str(self.number)):
            earlier |= read_receipt(path)
            for written in [path, *path.parent.glob(f"{path.stem}.*")]:
                atomic.remove(written)
        kept = {
            member: done
            for member, done in earlier.items()
            if done.digest == self.digests.get(member) and done.has_files()
        }
        stale = [member for member in self.digests if member not in kept]
        done = kept | work(stale, earlier)
        atomic.write_json(receipt, {member: done[member] for member in self.digests})
        return "".join(f"{'kept' if member in kept else 'made'} {member}\n" for member in self.digests)

    def _receipts(self, prefix: str) -> list[Path]:
        pattern = Path(layout.RECEIPT.format(stage=self.stage, shard=f"{prefix}-*"))
        return sorted(pattern.parent.glob(pattern.name))


def deal(stage: str, members: Iterable[tuple[str, int, str]]) -> dict[int, Shard]:
    """Shards by number, from each member's name, ordinal and digest."""
    dealt: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for member, ordinal, member_digest in members:
        dealt[ordinal % MOST_SHARDS][member] = member_digest
    return {number: Shard(stage, number, digests) for number, digests in sorted(dealt.items())}


def deal_iterations(stage: str, iterations: Mapping[str, object], code_digest: str) -> dict[int, Shard]:
    def ordinal(key: str) -> int:
        return 0 if layout.is_unplaced(key) else layout.numbers_of(key)[0] // ITERATIONS_IN_A_ROW

    return deal(stage, ((key, ordinal(key), digest(each, code_digest)) for key, each in iterations.items()))


def read_receipt(path: str | Path) -> Receipt:
    return msgspec.json.decode(Path(path).read_bytes(), type=Receipt)
