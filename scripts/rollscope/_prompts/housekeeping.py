"""Delete what is stale of this branch. The tensors were costly, and are never deleted."""

from pathlib import Path

from rollscope._base import atomic, layout
from rollscope._workflow.run import Run


def remove_stale(run: Run) -> None:
    current = {*run.prompt_files, Path(run.prompt_facts).stem}
    for path in Path(layout.PROMPT_WORK).glob("*/*"):
        if path.stem not in current:
            atomic.remove(path)
    if not run.prompt_files:
        for name in (layout.PROMPTS, layout.PROMPT_COSTS):
            atomic.remove(Path(name).parent)
        atomic.remove(Path(layout.PROMPT_WORK))
        # Only with prompts may a run have no request.
        if Path(run.catalog).exists() and not atomic.read_json(run.catalog)["keys"]:
            atomic.remove(Path(run.catalog))
    if not (Path(layout.SUMMARY).exists() and Path(layout.PROBLEMS).exists()):
        atomic.remove(Path(layout.PROMPTS_ALONE))
