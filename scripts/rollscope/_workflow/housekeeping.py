"""Delete what is stale under out_dir. Only files of Rollscope's own naming are touched."""

import re
from base64 import urlsafe_b64decode
from collections.abc import Collection, Iterable
from pathlib import Path

from rollscope._base import atomic, layout

_LOGS_KEPT = 20
_OF_EARLIER_RELEASES = ("settings", "prompts/alone")


def recover() -> None:
    """Clear up after a kill, and after a release whose working files had other names."""
    partial_name = f".*{atomic.PARTIAL_SUFFIX}"
    folders = (Path(layout.WORK), Path(layout.TABLES), Path(layout.TRACE).parent)
    _remove([*Path().glob(partial_name), *(path for each in folders for path in each.rglob(partial_name))])
    _remove(Path(layout.WORK, name) for name in _OF_EARLIER_RELEASES)
    _remove([Path(layout.SPILL), *Path(layout.LOG).parent.glob("*")])
    _remove(sorted(Path(layout.SNAKEMAKE_LOGS).glob("*.snakemake.log"))[:-_LOGS_KEPT])
    _remove(filter(_is_of_a_vanished_file, Path(layout.SNAKEMAKE_RECORDS).glob("*")))
    Path(layout.SPILL).mkdir()


def remove_earlier_catalogs(kept_files: Collection[str]) -> None:
    """With them goes whatever was converted for them alone."""
    _remove([*Path(layout.CATALOG).parent.glob("*"), Path(layout.COMBINED_TRACE)])
    _remove(path for path in Path(layout.PART).parent.glob("*") if str(path) not in kept_files)


def remove_run_outputs() -> None:
    """Those that a run with no request lacks. Earlier ones would tell of sources that have gone."""
    outputs = {*layout.RUN_OUTPUTS, layout.PROMPT_COSTS} - {layout.SUMMARY, layout.PROBLEMS}
    _remove(map(Path, outputs))


def remove_other_iterations(keys: Collection[str]) -> None:
    for pattern in (*layout.ITERATION_OUTPUTS, layout.ITERATION_WORK):
        before, after = map(re.escape, pattern.split("{key}"))
        own_name = re.compile(f"{before}({layout.KEY_PATTERN}|{layout.UNPLACED}){after}")
        paths = Path(pattern).parent.glob("*")
        _remove(path for path in paths if (match := own_name.fullmatch(str(path))) and match[1] not in keys)


def _is_of_a_vanished_file(record: Path) -> bool:
    """Snakemake keeps a record of every output that there ever was, named after its path."""
    try:
        return not Path(urlsafe_b64decode(record.name).decode()).exists()
    except ValueError:
        return False


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        atomic.remove(path)
