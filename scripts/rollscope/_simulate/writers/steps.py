"""`steps.jsonl`: the agent's side in Rollscope's own format, the only one that names tools.

With stepwise engines it has their side too.
"""

from rollscope._simulate.truth import Iteration, Request, Trajectory
from rollscope._simulate.writers import SourceWriter


class StepWriter(SourceWriter):
    def add(self, iteration: Iteration) -> None:
        steps = [
            (request.env_end_tick or trajectory.end_tick, self._line(iteration, trajectory, request))
            for trajectory in iteration.trajectories
            for request in trajectory.requests
        ]
        steps.sort(key=lambda step: step[0])
        self.append_json_lines(self.run_dir / "steps.jsonl", (line for _, line in steps))

    def _line(self, iteration: Iteration, trajectory: Trajectory, request: Request) -> dict[str, object]:
        line = _agent_side(iteration, trajectory, request)
        if self.scenario.engine_model == "stepwise" and request.oddity != "unfinished":
            line |= _engine_side(request, self.scenario.clock_offset_s(request.engine))
        return line


def _engine_side(request: Request, clock_offset_s: float) -> dict[str, object]:
    ticks = {
        "add_tick": request.add_tick,
        "schedule_tick": request.resume_tick or request.schedule_tick,
        "prefill_done_tick": request.prefill_done_tick,
        "finish_tick": request.finish_tick,
    }
    if request.oddity == "no_prefill_tick":
        del ticks["prefill_done_tick"]
    shifted = {name: round(tick + clock_offset_s, 6) for name, tick in ticks.items()}
    return {"timing_source": "engine", **shifted, "cached_len": request.cached_len}


def _agent_side(iteration: Iteration, trajectory: Trajectory, request: Request) -> dict[str, object]:
    line: dict[str, object] = {
        "iteration": iteration.number,
        "app_id": request.app_id,
        "step": request.step,
        "prompt_group": str(trajectory.prompt_group),
        "request_id": request.request_id,
        "vllm_start_tick": request.vllm_start_tick,
    }
    if request.oddity != "bypassed_router":
        line |= {"address": request.address, "route_tick": request.route_tick}
    if request.oddity != "unfinished":
        line |= {
            "vllm_end_tick": request.vllm_end_tick,
            "prompt_len": request.prompt_len,
            "output_len": request.output_len,
            "tool": request.tool,
            "env_start_tick": request.env_start_tick,
            "env_end_tick": request.env_end_tick,
        }
    return line
