"""What happens when text_table is asked for, before any job: a refusal, or the listing of a dry run."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from rollscope._base import atomic, layout
from rollscope._base.errors import RollscopeError
from rollscope._base.sql import Resources
from rollscope._emit.closing_lines import prompts_line
from rollscope._prompts.convert import convert
from rollscope._prompts.embed import extra, interrupt, recipe
from rollscope._prompts.embed.encode import describe_size
from rollscope._prompts.embed.index import text_chunks
from rollscope._prompts.embed.shards import Shards
from rollscope._prompts.table import write_table
from rollscope._prompts.text import hash_of
from rollscope._workflow import needs
from rollscope._workflow.run import Run


class Request:
    """An input function that adds no file: Snakemake calls it only if the target is wanted."""

    def __init__(self, run: Run, workflow: Any) -> None:
        self._run = run
        self._is_dry_run = workflow.output_settings.dryrun
        self._is_pending = workflow.is_main_process

    def __call__(self, wildcards: object) -> list[str]:
        if self._is_pending:  # it is called again after the checkpoint
            self._is_pending = False
            try:
                _check(self._run, self._is_dry_run)
                if self._is_dry_run:
                    _list_texts(self._run)
                else:
                    interrupt.watch()
            except (RollscopeError, OSError) as error:
                sys.exit(f"rollscope: {error}")
        return []


def _check(run: Run, is_dry_run: bool) -> None:
    lacks = [] if is_dry_run or extra.is_installed() else [extra.ADVICE]
    if not run.prompt_files:
        lacks.append("text_table needs the setting prompts: a glob of JSONL files.")
    if not run.settings["text_encoder"]:
        lacks.append(
            "text_table needs the setting text_encoder: a folder, or a Hugging Face id as google/umt5-xxl."
        )
    if lacks:
        raise RollscopeError("\n  ".join(lacks))


def _list_texts(run: Run) -> None:
    plan = recipe.from_settings(run.settings)
    encoded = Shards(plan.folder).entries
    text_count = new_count = 0
    with tempfile.TemporaryDirectory(dir=layout.SPILL) as scratch:
        table, facts = layout.PROMPTS, run.prompt_facts
        if not (Path(table).exists() and Path(facts).exists()):
            table, facts = _scratch_table(run, scratch)
        for text in (text for texts in text_chunks(table) for text in texts):
            is_new = hash_of(text) not in encoded
            print(f"{'new' if is_new else 'stored':<9} {text!r}")
            text_count, new_count = text_count + 1, new_count + is_new
        print(prompts_line(atomic.read_json(facts)["summary"]))
    print(f"To encode {new_count:,} new of {text_count:,} texts: {describe_size(plan, text_count)}")
    print("" if extra.is_installed() else extra.ADVICE, flush=True)


def _scratch_table(run: Run, scratch: str) -> tuple[str, str]:
    """A dry run runs no job, so the same work is done here and thrown away."""
    strings = [f"{scratch}/{name}.parquet" for name in run.prompt_files]
    problems = [f"{scratch}/{name}.json" for name in run.prompt_files]
    for file, *outputs in zip(run.prompt_files.values(), strings, problems, strict=True):
        convert(file, run.settings, *outputs)
    table, facts = f"{scratch}/table.parquet", f"{scratch}/facts.json"
    write_table(run, strings, problems, table, facts, Resources(1, needs.of_prompts(run).memory_mb))
    return table, facts
