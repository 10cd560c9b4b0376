"""Delete what is stale of this branch. The tensors were costly, and are never deleted."""

from pathlib import Path

from rollscope import _atomic, _layout
from rollscope._workflow.run import Run


def remove_stale(run: Run) -> None:
    current = {*run.prompt_files, Path(run.prompt_facts).stem}
    for path in Path(_layout.PROMPT_WORK).glob("*/*"):
        if path.stem not in current:
            _atomic.remove(path)
    if not run.prompt_files:
        for name in (_layout.PROMPTS, _layout.PROMPT_COSTS):
            _atomic.remove(Path(name).parent)
        _atomic.remove(Path(_layout.PROMPT_WORK))
        # Only with prompts may a run have no request.
        if Path(run.catalog).exists() and not _atomic.read_json(run.catalog)["keys"]:
            _atomic.remove(Path(run.catalog))
    if not (Path(_layout.SUMMARY).exists() and Path(_layout.PROBLEMS).exists()):
        _atomic.remove(Path(_layout.PROMPTS_ALONE))
