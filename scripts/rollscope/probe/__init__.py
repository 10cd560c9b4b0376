"""Measure live OpenAI-compatible servers, and write a run directory for `rollscope run`.

probe = Probe(["http://engine-1:8000", "http://engine-2:8000"])
await probe.run(Prompts(), "runs/probe", on_response=print)
"""

from rollscope.probe._completion import Response
from rollscope.probe._probe import Probe
from rollscope.probe._replay import Replay
from rollscope.probe._sampling import Sampling
from rollscope.probe._sender import Outcome
from rollscope.probe._status import EngineStatus
from rollscope.probe._workload import Prompts

__all__ = ["EngineStatus", "Outcome", "Probe", "Prompts", "Replay", "Response", "Sampling"]
