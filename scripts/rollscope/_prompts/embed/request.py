"""What happens when text_table is asked for, before any job: a refusal, or the listing of a dry run."""

import tempfile
from pathlib import Path

from rollscope._base import atomic, layout
from rollscope._base.errors import RollscopeError
from rollscope._base.sql import Resources
from rollscope._emit.closing_lines import prompts_line
from rollscope._prompts.embed import extra, recipe
from rollscope._prompts.embed.encode import describe_size
from rollscope._prompts.embed.index import text_chunks
from rollscope._prompts.embed.shards import Shards
from rollscope._prompts.jobs import PromptPlan
from rollscope._prompts.text import hash_of
from rollscope._workflow.start import Start, plain_errors


class Request:
    """An input function that adds no file: Snakemake calls it only if the target is wanted."""

    def __init__(self, prompts: PromptPlan, start: Start) -> None:
        self._prompts = prompts
        self._is_dry_run = start.invocation.is_dry_run
        self._is_pending = not start.is_job

    def __call__(self, wildcards: object) -> list[str]:
        if self._is_pending:  # it is called again after the checkpoint
            self._is_pending = False
            with plain_errors():
                _check(self._prompts, self._is_dry_run)
                if self._is_dry_run:
                    _list_texts(self._prompts)
        return []


def _check(prompts: PromptPlan, is_dry_run: bool) -> None:
    lacks = [] if is_dry_run or extra.is_installed() else [extra.ADVICE]
    if not prompts.files:
        lacks.append("text_table needs the setting prompts: a glob of JSONL files.")
    if not prompts.settings["text_encoder"]:
        lacks.append(
            "text_table needs the setting text_encoder: a folder, or a Hugging Face id as google/umt5-xxl."
        )
    if lacks:
        raise RollscopeError("\n  ".join(lacks))


def _list_texts(prompts: PromptPlan) -> None:
    plan = recipe.from_settings(prompts.settings)
    encoded = Shards(plan.folder).entries
    text_count = new_count = 0
    with tempfile.TemporaryDirectory() as scratch:
        table, counts = layout.PROMPTS, prompts.counts
        if not (Path(table).exists() and Path(counts).exists()):
            # A dry run runs no job, so the same work is done here and thrown away.
            table, counts = f"{scratch}/table.parquet", f"{scratch}/counts.json"
            prompts.write_table(table, counts, Resources(1, prompts.resources()["mem_mb"]), under=scratch)
        for text in (text for texts in text_chunks(table) for text in texts):
            is_new = hash_of(text) not in encoded
            print(f"{'new' if is_new else 'stored':<9} {text!r}")
            text_count, new_count = text_count + 1, new_count + is_new
        print(prompts_line(atomic.read_json(counts)["summary"]))
    print(f"To encode {new_count:,} new of {text_count:,} texts: {describe_size(plan, text_count)}")
    print("" if extra.is_installed() else extra.ADVICE, flush=True)
