"""Delete what is stale under out_dir. Only files of Rollscope's own naming are touched."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from rollscope._base import atomic, layout

_SNAKEMAKE_LOGS = Path(".snakemake", "log")
_LOGS_KEPT = 20


def recover() -> None:
    """Clear up after a kill, and after a release whose working files had other names."""
    patterns = [value for value in vars(layout).values() if isinstance(value, str)]
    patterns += [layout.RECEIPT.format(stage=stage, shard="") for stage in ("convert", "join", "emit")]
    own = {Path(each).parts[1] for each in patterns if each.startswith(f"{layout.WORK}/")}
    partial_name = f".*{atomic.PARTIAL_SUFFIX}"
    folders = [
        Path(each).parent
        for each in (*layout.ITERATION_OUTPUTS, layout.ITERATIONS, layout.PROMPTS, layout.PROMPT_COSTS)
    ]
    # An iteration's own folder is emptied when it is joined again, which a kill there always leads to.
    folders += [Path(layout.WORK, name) for name in own if name != Path(layout.ITERATION_WORK).parts[1]]
    _remove(path for folder in (Path(), *folders) for path in folder.glob(partial_name))
    _remove(path for path in Path(layout.WORK).iterdir() if path.name not in own)
    _remove([Path(layout.SPILL), *sorted(_SNAKEMAKE_LOGS.glob("*.snakemake.log"))[:-_LOGS_KEPT]])
    _remove(Path(layout.LOG).parent.glob("*"))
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


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        atomic.remove(path)
