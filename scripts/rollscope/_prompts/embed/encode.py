"""The text_table job: encode the texts that have no tensor yet, and index them all."""

import os
import shutil
import sys
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any

from rollscope._base import atomic, layout
from rollscope._base.errors import RollscopeError
from rollscope._prompts.embed import extra, recipe
from rollscope._prompts.embed.index import refuse_a_stranger, text_chunks, write_index
from rollscope._prompts.embed.shards import Shards
from rollscope._prompts.text import Cleaner, hash_of
from rollscope._workflow.jobs import check_not_stopping

_SECONDS_BETWEEN_LOGGED_UPDATES = 10


def write_text_table(settings: Mapping[str, Any], threads: int) -> None:
    extra.require()
    refuse_a_stranger()
    atomic.remove_partials(Path(layout.TEXT_TABLE))
    plan = recipe.from_settings(settings)
    shards = Shards(plan.folder)
    names = [hash_of(text) for texts in text_chunks() for text in texts]
    if new_count := sum(name not in shards.entries for name in names):
        _check_space(plan.size_of(new_count))
        _encode(plan, shards, new_count, settings, threads)
    write_index(plan, shards.entries, Cleaner(settings["prompt_remove_patterns"]).patterns)

    line = f"Encoded   {new_count:,} new of {len(names):,} texts: {describe_size(plan, len(names))}"
    if cut_count := sum(shards.entries[name].tokens > plan.length for name in names):
        line += f"; {cut_count:,} cut at text_length"
    print(line, flush=True)


def describe_size(plan: recipe.Recipe, text_count: int) -> str:
    return f"{_in_units(plan.size_of(text_count))} in bfloat16, each [{plan.length}, {plan.hidden_size}]"


def _encode(
    plan: recipe.Recipe, shards: Shards, new_count: int, settings: Mapping[str, Any], threads: int
) -> None:
    # Read as PyTorch loads. Its threads otherwise spin as they wait, which crawls on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from tqdm import tqdm

    from rollscope._prompts.embed.encoder import Encoder

    encoder = Encoder(plan, settings["text_device"], threads)
    plan.save()
    interval = 0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOGGED_UPDATES
    with tqdm(desc="Encoding", total=new_count, unit="text", mininterval=interval) as progress:
        for texts in _new_batches(shards.entries, int(settings["text_batch_size"])):
            check_not_stopping()
            names = [hash_of(text) for text in texts]
            tensors, tokens = encoder.encode(texts)
            shards.add(dict(zip(names, tensors, strict=True)), dict(zip(names, tokens, strict=True)))
            progress.update(len(texts))


def _new_batches(encoded: Container[str], size: int) -> Iterator[list[str]]:
    """Texts of like length share a batch, which then has little padding."""
    waiting: list[str] = []
    for texts in text_chunks():
        waiting = sorted([*waiting, *(text for text in texts if hash_of(text) not in encoded)], key=len)
        while len(waiting) >= size:
            yield waiting[-size:]
            del waiting[-size:]
    if waiting:
        yield waiting


def _check_space(needed: int) -> None:
    folder = Path(layout.TEXT_TABLE)
    folder.mkdir(exist_ok=True)
    if needed > (free := shutil.disk_usage(folder).free):
        raise RollscopeError(
            f"the new tensors take {_in_units(needed)}, and {folder.resolve()} has {_in_units(free)} free. "
            "Lower text_length, or choose another out_dir."
        )


def _in_units(size: int) -> str:
    for unit, scale in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size:,} bytes"
