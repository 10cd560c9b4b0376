"""Delete what is stale under out_dir. Only files of Rollscope's own naming are touched."""

import re
from collections.abc import Collection
from pathlib import Path

from rollscope import _atomic, _layout
from rollscope._workflow.run import Run

_SNAKEMAKE_LOGS = Path(".snakemake", "log")
_LOGS_KEPT = 20


def recover(run: Run) -> None:
    """Clear up after a kill, and have any private file that has gone missing made again."""
    partial_name = f".*{_atomic.PARTIAL_SUFFIX}"
    folders = (Path(_layout.WORK), Path(_layout.TABLES), Path(_layout.TRACE).parent)
    for partial in [
        *Path().glob(partial_name),
        *(p for folder in folders for p in folder.rglob(partial_name)),
    ]:
        _atomic.remove(partial)
    _atomic.remove(Path(_layout.SPILL))
    Path(_layout.SPILL).mkdir()
    for log in sorted(_SNAKEMAKE_LOGS.glob("*.snakemake.log"))[:-_LOGS_KEPT]:
        _atomic.remove(log)

    catalog = Path(run.catalog)
    for batch in run.batches:
        converted = Path(_layout.CONVERTED.format(batch=batch))
        if not converted.exists() or not _all_exist(_atomic.read_json(converted)["parts"]):
            _atomic.remove(converted)
            _atomic.remove(catalog)
    if catalog.exists():
        stamps = [_layout.STAMP.format(key=key) for key in _atomic.read_json(catalog)["keys"]]
        if not _all_exist([run.placement, *stamps]):
            _atomic.remove(catalog)


def remove_earlier_conversions(run: Run) -> None:
    """Earlier catalogs go too: should their sources come back, the stamps must be renewed again."""
    for path in Path(run.catalog).parent.glob("*"):
        _atomic.remove(path)
    for path in Path(_layout.CONVERTED).parent.glob("*"):
        if path.stem not in run.batches:
            _atomic.remove(path)


def remove_other_iterations(keys: Collection[str]) -> None:
    for pattern in (*_layout.ITERATION_OUTPUTS, _layout.ITERATION_WORK):
        before, after = map(re.escape, pattern.split("{key}"))
        own_name = re.compile(f"{before}({_layout.KEY_PATTERN}|{_layout.UNPLACED}){after}")
        for path in Path(pattern).parent.glob("*"):
            if (match := own_name.fullmatch(str(path))) and match[1] not in keys:
                _atomic.remove(path)


def _all_exist(paths: Collection[str]) -> bool:
    return all(Path(path).exists() for path in paths)
