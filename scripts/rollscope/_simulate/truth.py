"""What really happened. Ticks are epoch seconds on the agent's clock, in whole microseconds."""

from typing import Literal

from msgspec import Struct

# `no_prefill_tick` and `bypassed_router` change only what the files say.
Oddity = Literal["one_token", "no_prefill_tick", "bypassed_router", "unfinished"]


class Request(Struct, gc=False):
    """One step. An unfinished request has 0 for its finish tick and for every tick after it."""

    request_id: str
    app_id: str
    step: int
    prompt_len: int
    output_len: int
    tool: str
    oddity: Oddity | None
    engine: int = -1
    address: str = ""
    cached_len: int = 0  # when it was first scheduled
    vllm_start_tick: float = 0
    route_tick: float = 0
    add_tick: float = 0
    schedule_tick: float = 0  # the first; a dump shows `resume_tick` in its place
    prefill_done_tick: float = 0
    preempt_tick: float = 0  # the first
    resume_tick: float = 0  # the last
    finish_tick: float = 0
    vllm_end_tick: float = 0
    env_start_tick: float = 0
    env_end_tick: float = 0

    @property
    def status(self) -> str:
        if self.oddity == "unfinished":
            return "unfinished"
        return "preempted" if self.resume_tick else "ok"

    @property
    def llm_s(self) -> float:
        return round(self.vllm_end_tick - self.vllm_start_tick, 6) if self.vllm_end_tick else 0

    @property
    def env_s(self) -> float:
        return round(self.env_end_tick - self.env_start_tick, 6)


class Trajectory(Struct):
    app_id: str
    prompt_group: int
    prompt: str
    trajectory_id: str
    reward: float
    terminal_reason: str
    has_unsent_step: bool
    requests: list[Request]
    end_tick: float = 0


class Iteration(Struct):
    position: int  # in the run, from 0; unlike `number`, it never repeats
    number: int
    attempt: int
    launch: int  # 0, and 1 after the restart
    trajectories: list[Trajectory]
    start_tick: float  # the first call
    end_tick: float
    training_s: float  # the gap before the next rollout

    @property
    def duration_s(self) -> float:
        return round(self.end_tick - self.start_tick, 6)

    @property
    def requests(self) -> list[Request]:
        return [request for trajectory in self.trajectories for request in trajectory.requests]

    @property
    def critical_app_id(self) -> str:
        return max(self.trajectories, key=lambda trajectory: trajectory.end_tick).app_id
