"""`steps.jsonl`: the agent's side in Rollscope's own format, the only one that names tools."""

from rollscope._simulate.truth import Iteration, Request, Trajectory
from rollscope._simulate.writers import SourceWriter


class StepWriter(SourceWriter):
    def add(self, iteration: Iteration) -> None:
        steps = [
            (request.env_end_tick or trajectory.end_tick, _line(iteration, trajectory, request))
            for trajectory in iteration.trajectories
            for request in trajectory.requests
        ]
        steps.sort(key=lambda step: step[0])
        self.append_json_lines(self.run_dir / "steps.jsonl", (line for _, line in steps))


def _line(iteration: Iteration, trajectory: Trajectory, request: Request) -> dict[str, object]:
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
