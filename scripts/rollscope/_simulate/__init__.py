"""Simulated runs whose truth is known: docs/simulator.md.

A `Scenario` says what happens and `simulate` plays it; a `Layout` says how `write_run` records it.
"""

from rollscope._simulate.faults import FAULTS
from rollscope._simulate.layout import LEGACY, SOURCES, Layout
from rollscope._simulate.run import simulate
from rollscope._simulate.run_writer import RunWriter, write_run
from rollscope._simulate.scenario import Scenario
from rollscope._simulate.spellings import SPELLINGS

__all__ = ["FAULTS", "Scenario", "simulate"]
__all__ += ["LEGACY", "SOURCES", "SPELLINGS", "Layout", "RunWriter", "write_run"]
