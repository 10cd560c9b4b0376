"""A small file of each format."""

import yaml

from rollscope._base import pipeline_files
from rollscope._formats import formats
from rollscope._simulate import SOURCES, Layout, Scenario, write_run

_SETTINGS = yaml.safe_load(pipeline_files.DEFAULT_SETTINGS.read_text())


def write_samples(run_dir):
    """By format, the largest simulated file that its default globs match."""
    write_run(run_dir, Scenario(iterations=2, trajectories=4, engines=1), Layout(sources=SOURCES))
    found = {}
    for name, each in formats().items():
        globs = _SETTINGS[each.glob_setting]
        paths = [
            path for glob in ([globs] if isinstance(globs, str) else globs) for path in run_dir.glob(glob)
        ]
        assert paths, f"the simulator writes no {each.noun}"
        found[name] = max(paths, key=lambda path: path.stat().st_size)
    return found
