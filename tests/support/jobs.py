"""Call the jobs from convert to emit in this process: a fraction of a workflow run's cost."""

import contextlib
import os
from pathlib import Path
from unittest import mock

from rollscope._base import atomic, layout, settings
from rollscope._base.sql import Resources
from rollscope._catalog.catalog import Catalog, write_catalog
from rollscope._convert.convert import convert
from rollscope._workflow import start
from rollscope._workflow.iteration_jobs import emit_iterations, join_iterations
from support.pipeline import Result


def run_jobs(run_dir, *, traces=False, **overrides):
    """A result with the tables of each iteration and, if asked for, its trace. It has no run-wide file."""
    resolved = settings.resolve({"run_dir": str(run_dir), **overrides})
    resources = Resources()
    with contextlib.chdir(run_dir), mock.patch.dict(os.environ):
        run = start._start(resolved)
        converted = {layout.CONVERTED.format(batch=name): batch for name, batch in run.batches.items()}
        for output, batch in converted.items():
            convert(batch, output, resources)
        write_catalog(run, converted, resources)
        catalog = Catalog.read(run.catalog)
        stamps = {key: atomic.read_json(layout.STAMP.format(key=key)) for key in catalog.keys}
        join_iterations(stamps, run.placement, resources)
        if traces:
            emit_iterations(catalog.keys, resources)
    return Result(0, "", Path(run.out_dir))
