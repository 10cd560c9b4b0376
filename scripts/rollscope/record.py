"""Record a rollout loop as `steps*.jsonl`, for `rollscope run`. Needs only the standard library.

    recorder = Recorder("runs/today")
    with recorder.trajectory(iteration=1) as trajectory:
        while not done:
            with trajectory.llm(address):
                ...
            with trajectory.tool("search"):
                ...

A value or a step that can't be written is dropped with a logged warning: recording never stops a rollout.
"""

import atexit
import functools
import hashlib
import json
import logging
import math
import os
import re
import socket
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

__all__ = ["Call", "Recorder", "Trajectory"]

_Prompt = str | Sequence[Mapping[str, Any]]
_URL_CREDENTIALS = re.compile(r"(?<=://).*@")


class Recorder:
    """Writes into `run_dir`, one file per process. Share it freely between tasks, threads and processes."""

    def __init__(self, run_dir: str | os.PathLike[str]) -> None:
        self._run_dir = Path(run_dir).absolute()

    def trajectory(
        self,
        app_id: str | int | None = None,
        *,
        iteration: int | None = None,
        prompt: _Prompt | None = None,
        prompt_group: str | int | None = None,
    ) -> "Trajectory":
        """Begin a trajectory. Only a hash of `prompt`, which is text or chat messages, is written."""
        name = uuid.uuid4().hex if app_id is None else app_id
        identity = {"app_id": name, "iteration": iteration, "prompt_group": prompt_group}
        if prompt is not None and (digest := _converted("prompt", _prompt_hash, prompt)):
            identity["trajectory_id"] = f"{digest}-{name}"
            if prompt_group is None:
                identity["prompt_group"] = digest[:12]
        return Trajectory(self._run_dir, identity)


class Trajectory:
    """A chain of steps, each an LLM call and the tool calls after it. Made by `Recorder.trajectory`."""

    def __init__(self, run_dir: Path, identity: Mapping[str, object]) -> None:
        self.reward: float | None = None
        self.terminal_reason: str | None = None
        self._run_dir = run_dir
        self._app_id = identity["app_id"]
        self._identity = _typed(identity)
        self._lock = threading.RLock()
        self._steps = 0
        self._call: Call | None = None
        _open_trajectories.add(self)

    def llm(self, address: str | None = None, *, request_id: str | None = None) -> "Call":
        """For `with` around an LLM call to the engine `address`. It writes the step before."""
        with self._lock:
            call = Call(self, self._steps, request_id or f"{self._app_id}--{self._steps}", address)
            self._steps += 1
            previous, self._call = self._call, call
            if previous and previous._end:
                self._write(previous)
        return call

    def tool(self, name: str | None = None) -> "AbstractContextManager[None, None]":
        """For `with` around a tool call. Before the first LLM call there is no step to hold it."""
        run = _ToolRun(name)
        if call := self._call:
            call._tools.append(run)
        return run

    def close(self) -> None:
        """Write the last step, with the reward and the terminal reason. `with` calls this."""
        if self._call and self._call._pid == os.getpid():  # a forked child may hold a locked copy
            with self._lock:
                call, self._call = self._call, None
                if call:
                    self._write(call, reward=self.reward, terminal_reason=self.terminal_reason)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and not self.terminal_reason:
            self.terminal_reason = "ERROR" if issubclass(kind, Exception) else "CANCELLED"
        self.close()

    def __del__(self) -> None:
        self.close()

    def _end(self, call: "Call") -> None:
        with self._lock:
            call._end = time.time()
            if call is not self._call:  # a later call began meanwhile
                self._write(call)

    def _write(self, call: "Call", **outcome: object) -> None:
        pid = os.getpid()
        if call._pid == pid:
            call._pid = None
            step = self._identity | _typed(call._fields() | outcome)
            _file(self._run_dir, pid).append(f"{json.dumps(step)}\n".encode())


class Call:
    """One LLM call. Set its attributes from the reply, at any time before the next call."""

    def __init__(self, trajectory: Trajectory, step: int, request_id: str, address: str | None) -> None:
        self.request_id = request_id
        self.address = address
        self.prompt_len: int | None = None
        self.output_len: int | None = None
        self.cached_len: int | None = None
        self.error: str | None = None
        self._trajectory: Trajectory | None = trajectory
        self._step = step
        self._pid: int | None = os.getpid()  # the process that has still to write it
        self._start: float | None = None
        self._first_token: float | None = None
        self._end: float | None = None
        self._tools: list[_ToolRun] = []

    def token(self) -> None:
        """Note that a streamed token has arrived: the first one splits the call into prefill and decode."""
        self._first_token = self._first_token or time.time()

    def __enter__(self) -> Self:
        self._start = time.time()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and not self.error:
            self.error = kind.__name__  # its message may hold a key or a prompt
        if self._trajectory:
            self._trajectory._end(self)
            self._trajectory = None  # so that a dropped trajectory is closed at once

    def _fields(self) -> dict[str, object]:
        fields: dict[str, object] = {
            "step": self._step,
            "request_id": self.request_id,
            "address": self.address,
            "prompt_len": self.prompt_len,
            "output_len": self.output_len,
            "cached_len": self.cached_len,
            "error": self.error or (None if self._end else "still running when the trajectory ended"),
            "vllm_start_tick": self._start,
            "vllm_end_tick": self._end,
        }
        if self._first_token:
            fields["timing_source"] = "client"
            fields["add_tick"] = self._start
            fields["prefill_done_tick"] = self._first_token
            fields["finish_tick"] = None if self.error else self._end
        if self._tools and self._end:
            # Phases never overlap, so tools count from the reply's end and up to the next call.
            start, end, names = math.inf, self._end, set()
            for run in self._tools:
                start, end = min(start, run.start), max(end, run.end or time.time())
                names.add(str(run.name or ""))
                fields["error"] = fields["error"] or run.error
            fields["env_start_tick"], fields["env_end_tick"] = max(start, self._end), end
            fields["tool"] = "+".join(sorted(names - {""})) or None
        return fields


class _ToolRun:
    def __init__(self, name: str | None) -> None:
        self.name = name
        self.start = time.time()
        self.end: float | None = None
        self.error: str | None = None

    def __enter__(self) -> None:
        self.start = time.time()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.end = time.time()
        if kind:
            self.error = f"{kind.__name__} in {self.name or 'a tool'}"


class _File:
    """One process's file. A line is one unbuffered write, so a kill loses none that was written."""

    def __init__(self, run_dir: Path, pid: int) -> None:
        self._path = run_dir / _file_name(pid)
        self._lock = threading.RLock()  # re-entrant, as the garbage collector may close a trajectory
        self._descriptor: int | None = None
        self._in_mid_line = False

    def append(self, line: bytes) -> None:
        with self._lock:
            try:
                if self._descriptor is None:
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                    self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
                    weakref.finalize(self, os.close, self._descriptor).atexit = False
                rest = b"\n" + line if self._in_mid_line else line
                while rest:  # a disk that fills takes part of a line
                    rest = rest[os.write(self._descriptor, rest) :]
                    self._in_mid_line = bool(rest)
            except OSError as error:
                _warn_once(f"steps are being lost: can't write {self._path}: {error.strerror}")


@functools.cache
def _file_name(pid: int) -> str:
    return f"steps-{socket.gethostname()}-{pid}-{uuid.uuid4().hex[:8]}.jsonl"


_file = functools.lru_cache(maxsize=16)(_File)  # bounded, so as not to use up the process's descriptors
_open_trajectories: weakref.WeakSet[Trajectory] = weakref.WeakSet()


@atexit.register
def _close_open_trajectories() -> None:
    for trajectory in list(_open_trajectories):
        trajectory.close()


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(number)
    return number


def _address(value: object) -> str:
    return _URL_CREDENTIALS.sub("", str(value))


def _prompt_hash(prompt: _Prompt) -> str:
    if not isinstance(prompt, str):
        prompt = next(message["content"] for message in prompt if message["role"] == "user")
    if not isinstance(prompt, str):  # a message in parts, joined as the prompt table joins them
        prompt = "\n".join(part["text"] for part in prompt if "text" in part)
    return hashlib.sha256(prompt.encode()).hexdigest()[:32]


# What turns the caller's values, NumPy's and PyTorch's scalars among them, into the format's types.
_CONVERTERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("app_id", "prompt_group", "request_id", "terminal_reason", "error"), str),
    **dict.fromkeys(("iteration", "prompt_len", "output_len", "cached_len"), int),
    "address": _address,
    "reward": _finite,
}


def _typed(fields: Mapping[str, object]) -> dict[str, object]:
    known = {}
    for name, value in fields.items():
        if value is not None and name in _CONVERTERS:
            value = _converted(name, _CONVERTERS[name], value)
        if value is not None:
            known[name] = value
    return known


def _converted(name: str, convert: Callable[[Any], object], value: object) -> Any:
    try:
        return convert(value)
    except Exception:
        _warn_once(f"left out a {name} that can't be recorded, of type {type(value).__name__}")
        return None


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning("rollscope.record: %s", message)
