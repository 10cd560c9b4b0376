"""`app_stats_iter_<n>_<time>.json`: the agent's side of one iteration."""

from typing import Any

from msgspec import Struct

from rollscope._simulate.truth import Iteration, Request, Trajectory
from rollscope._simulate.writers import SourceWriter

_WRITE_DELAY_S = 0.05


class _Record(Struct, gc=False):
    request_id: str
    address: str = ""
    step_idx: int = 0
    prompt_len: int = 0
    terminal_reason: str | None = None
    route_tick: float = 0
    vllm_start_tick: float = 0
    vllm_end_tick: float = 0
    env_start_tick: float = 0
    env_end_tick: float = 0
    vllm_delay: float = 0
    env_delay: float = 0


class AppStatsWriter(SourceWriter):
    def add(self, iteration: Iteration) -> None:
        now = round(iteration.end_tick + _WRITE_DELAY_S, 6)
        folder = self.layout.folder(self.run_dir, "app_stats", now)
        document = {
            "timestamp": now,
            "iteration": iteration.number,
            "applications": {each.app_id: self._application(each) for each in iteration.trajectories},
            "schedulers": self._schedulers(iteration),
        }
        self.write_json(folder / f"app_stats_iter_{iteration.number}_{int(now)}.json", document)

    def _spell(self, request_id: str) -> str:
        return f"chatcmpl-{request_id}" if self.layout.legacy_fields else f"cmpl-{request_id}-0"

    def _application(self, trajectory: Trajectory) -> dict[str, Any]:
        records = [self._record(request) for request in trajectory.requests]
        if trajectory.has_unsent_step:
            unsent_id = self._spell(f"{trajectory.app_id}--{len(records)}")
            records.append(_Record(unsent_id, route_tick=trajectory.end_tick))
        records[-1].terminal_reason = trajectory.terminal_reason
        llm_s = sum(record.vllm_delay for record in records)
        env_s = sum(record.env_delay for record in records)
        return {
            "application_id": trajectory.app_id,
            "total_vllm_delay": llm_s,
            "total_env_delay": env_s,
            "total_delay": llm_s + env_s,
            "request_count": len(records),
            "trajectory_id": trajectory.trajectory_id,
            "requests": records,
        }

    def _record(self, request: Request) -> _Record:
        request_id = self._spell(request.request_id)
        messages = 2 * request.step + 1
        if request.oddity == "unfinished":
            return _Record(request_id, request.address, prompt_len=messages, route_tick=request.route_tick)
        is_routed = request.oddity != "bypassed_router"
        return _Record(
            request_id=request_id,
            address=request.address if is_routed else "",
            step_idx=request.step,
            prompt_len=messages,
            route_tick=request.route_tick if is_routed else round(request.vllm_end_tick + 1e-5, 6),
            vllm_start_tick=request.vllm_start_tick,
            vllm_end_tick=request.vllm_end_tick,
            env_start_tick=request.env_start_tick,
            env_end_tick=request.env_end_tick,
            vllm_delay=request.vllm_end_tick - request.vllm_start_tick,
            env_delay=request.env_end_tick - request.env_start_tick,
        )

    def _schedulers(self, iteration: Iteration) -> dict[str, Any]:
        routed: dict[str, list[Request]] = {address: [] for address in self.scenario.addresses}
        for request in iteration.requests:
            if request.oddity != "bypassed_router":
                routed[request.address].append(request)
        return {
            address: {
                "address": address,
                "processed_tokens": sum(2 * request.step + 1 for request in requests),
                "request_count": len(requests),
                "requests": [self._spell(request.request_id) for request in requests],
            }
            for address, requests in routed.items()
        }
