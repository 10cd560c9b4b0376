import os

from hypothesis import settings

from support.components import ROOT

# Commands that tests start run this checkout's code, whatever is installed.
os.environ["PYTHONPATH"] = str(ROOT / "scripts")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The Slurm tests mostly wait, so they start first and the others run meanwhile."""
    items.sort(key=lambda item: item.path.name != "test_slurm.py")
