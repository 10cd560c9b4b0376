"""Delete what is stale under out_dir. Only files of Rollscope's own naming are touched."""

import re
from collections.abc import Collection
from pathlib import Path

from rollscope._base import atomic, layout
from rollscope._workflow.run import Run

_SNAKEMAKE_LOGS = Path(".snakemake", "log")
_LOGS_KEPT = 20


def recover(run: Run) -> None:
    """Clear up after a kill, and have any private file that has gone missing made again."""
    partial_name = f".*{atomic.PARTIAL_SUFFIX}"
    folders = (Path(layout.WORK), Path(layout.TABLES), Path(layout.TRACE).parent)
    for partial in [
        *Path().glob(partial_name),
        *(p for folder in folders for p in folder.rglob(partial_name)),
    ]:
        atomic.remove(partial)
    atomic.remove(Path(layout.SPILL))
    Path(layout.SPILL).mkdir()
    for log in sorted(_SNAKEMAKE_LOGS.glob("*.snakemake.log"))[:-_LOGS_KEPT]:
        atomic.remove(log)

    catalog = Path(run.catalog)
    for batch in run.batches:
        converted = Path(layout.CONVERTED.format(batch=batch))
        if not converted.exists() or not _all_exist(atomic.read_json(converted)["parts"]):
            atomic.remove(converted)
            atomic.remove(catalog)
    if catalog.exists():
        stamps = [layout.STAMP.format(key=key) for key in atomic.read_json(catalog)["keys"]]
        if not _all_exist([run.placement, *stamps]):
            atomic.remove(catalog)


def remove_earlier_conversions(run: Run) -> None:
    """Earlier catalogs go too: should their sources come back, the stamps must be renewed again."""
    for path in Path(run.catalog).parent.glob("*"):
        atomic.remove(path)
    for path in Path(layout.CONVERTED).parent.glob("*"):
        if path.stem not in run.batches:
            atomic.remove(path)


def remove_other_iterations(keys: Collection[str]) -> None:
    for pattern in (*layout.ITERATION_OUTPUTS, layout.ITERATION_WORK):
        before, after = map(re.escape, pattern.split("{key}"))
        own_name = re.compile(f"{before}({layout.KEY_PATTERN}|{layout.UNPLACED}){after}")
        for path in Path(pattern).parent.glob("*"):
            if (match := own_name.fullmatch(str(path))) and match[1] not in keys:
                atomic.remove(path)


def _all_exist(paths: Collection[str]) -> bool:
    return all(Path(path).exists() for path in paths)
