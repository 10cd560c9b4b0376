"""Write source files by hand, from calls whose durations are round and all alike."""

import json
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone

import pytest

T0 = 1_800_000_000  # 2027-01-15 08:00:00 UTC
ADDRESS = "192.0.2.1:8000-0"
STEP_S = 5

_AGENT_TICKS = {
    "vllm_start_tick": 0,
    "route_tick": 0.1,
    "vllm_end_tick": 2.92,
    "env_start_tick": 3,
    "env_end_tick": 4,
}
_ENGINE_TICKS = {"add_tick": 0.11, "schedule_tick": 0.41, "prefill_done_tick": 0.91, "finish_tick": 2.91}
_LENGTHS = {"prompt_len": 100, "output_len": 41}
_STATUS = "trajectory performance status"

ENGINE_METRICS = {
    "queue_ms": 300,
    "prefill_ms": 500,
    "ttft_ms": 800,
    "decode_ms": 2000,
    "tpot_ms": 50,
    "e2e_ms": 2800,
}
AGENT_METRICS = {"llm_ms": 2920, "env_ms": 1000}
MATCHED = {"status": "ok"} | ENGINE_METRICS | AGENT_METRICS | _LENGTHS
NO_ENGINE_METRICS = dict.fromkeys(ENGINE_METRICS)
NO_AGENT_METRICS = dict.fromkeys(AGENT_METRICS)


@dataclass(frozen=True)
class Call:
    """One step of a trajectory. Each method gives it as one source would; keywords replace fields."""

    app_id: str
    step: int = 0
    at: float = 0  # seconds after T0
    address: str = ADDRESS
    utc_offset_h: float = field(default=0, kw_only=True)  # of its dates

    @property
    def id(self):
        return f"{self.app_id}--{self.step}"

    def tick(self, after_s):
        return round(T0 + self.at + after_s, 6)

    def later(self, seconds):
        return replace(self, at=self.at + seconds)

    def agent_ticks(self):
        return {name: self.tick(after_s) for name, after_s in _AGENT_TICKS.items()}

    def engine_record(self, **fields):
        return {name: self.tick(after_s) for name, after_s in _ENGINE_TICKS.items()} | _LENGTHS | fields

    def dumped(self, spelling="cmpl-{}-0", **fields):
        return {spelling.format(self.id): self.engine_record(**fields)}

    def stats(self, **fields):
        usual = {"request_id": f"cmpl-{self.id}-0", "address": self.address, "step_idx": self.step}
        described = usual | {"prompt_len": 3, "terminal_reason": None}
        return self.app_id, described | self.agent_ticks() | fields

    def stats_without_ticks(self, **fields):
        return self.stats(
            **dict.fromkeys(_AGENT_TICKS, 0) | {"route_tick": self.tick(0.1), "step_idx": 0} | fields
        )

    def step_line(self, **fields):
        return (
            {"app_id": self.app_id, "step": self.step, "address": self.address} | self.agent_ticks() | fields
        )

    def csv_row(self, **fields):
        return {
            "request_id": self.id,
            "app_id": self.app_id,
            "address": self.address,
            "start_time": self.tick(0.1),
            "end_time": self.tick(2.92),
            "duration_seconds": 2.82,
            "duration_ms": 2820,
            "status": "completed",
        } | fields

    def span(self, request_id, service="engine-0"):
        latencies = {
            "time_in_queue": 0.3,
            "time_in_model_prefill": 0.5,
            "time_in_model_decode": 2.0,
            "time_to_first_token": 0.8,
            "e2e": 2.8,
        }
        values = {
            f"gen_ai.latency.{name}": {"doubleValue": seconds} for name, seconds in latencies.items()
        } | {
            "gen_ai.request.id": {"stringValue": request_id},
            "gen_ai.usage.prompt_tokens": {"intValue": "100"},
            "gen_ai.usage.completion_tokens": {"intValue": "41"},
        }
        span = {
            "name": "llm_request",
            "startTimeUnixNano": f"{round(self.tick(0.11) * 1e6)}000",
            "attributes": [{"key": key, "value": value} for key, value in values.items()],
        }
        resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
        return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [span]}]}]}

    def date(self, after_s):
        zone = timezone(timedelta(hours=self.utc_offset_h))
        return f"{datetime.fromtimestamp(self.tick(after_s), zone):%Y-%m-%d %H:%M:%S.%f}"

    def logged(self, after_s, message):
        date = self.date(after_s)[:-3].replace(".", ",")
        return f"[train_cluster] (AgentExecutor pid=681) {date}|INFO|agent.py|run():1|{message}\n"

    def router_line(self, event="chat start", after_s=0.1):
        about = f"appID:{self.app_id}, address:{self.address}, request_id:{self.id}"
        return self.logged(after_s, f"{_STATUS}, {event} time:{self.tick(after_s)}, {about}")

    def agent_lines(self):
        about = f"{_STATUS}, appID:{self.app_id}, step_idx:{self.step}"
        return (
            self.logged(
                2.92, f"{about}, start_time:{self.date(0)}, end_time:{self.date(2.92)}, llm_time: 2.92"
            )
            + self.logged(4, f"{about}, start_time:{self.date(3)}, end_time:{self.date(4)}, env_time: 1.0")
            + self.logged(4, f"{about}, prompt_length:100, response_length:41, env_length:7")
        )

    def lines(self):
        return self.router_line() + self.agent_lines()

    def totals_line(self):
        """Ends the trajectory after this step."""
        llm_times, env_times = [2.92] * (self.step + 1), [1.0] * (self.step + 1)
        return self.logged(
            4,
            f"{_STATUS}, appID:{self.app_id}, total_llm_time:{sum(llm_times)}, llm_step_times:{llm_times}, "
            f"total_env_time:{sum(env_times)}, env_step_times:{env_times}, "
            "total_prompt_tokens:100, total_response_tokens:41",
        )


def trajectory(app_id, steps=2, at=0, **fields):
    return [Call(app_id, step, at + STEP_S * step, **fields) for step in range(steps)]


def logged(calls, router_lines=True):
    """A whole trajectory."""
    return (
        "".join(call.lines() if router_lines else call.agent_lines() for call in calls)
        + calls[-1].totals_line()
    )


def begin_marker(iteration):
    return f"|perf-stat|rollout| generate_sequences iteration: {iteration - 1} begin, tasks: 2\n"


def end_marker(iteration):
    return f"|perf-stat|rollout| ===rollout iteration: {iteration}, timing/rollout : 61.2034===\n"


def verl_marker(iteration):
    return f"(HybridTaskRunner pid=67486) step:{iteration} - timing_s/gen:61.2 - timing_s/step:118.9\n"


def marked(iteration, *texts):
    return begin_marker(iteration) + "".join(texts) + end_marker(iteration)


def write(path, *texts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(texts), encoding="utf-8")
    return path


def write_app_stats(folder, iteration, stats, written=T0):
    applications = {}
    for app_id, request in stats:
        applications.setdefault(app_id, {"application_id": app_id, "requests": []})["requests"].append(
            request
        )
    document = {"iteration": iteration, "applications": applications}
    return write(folder / f"app_stats_iter_{iteration}_{written}.json", json.dumps(document))


def write_dump(folder, records, index=0, pid=7001):
    document = {"request": {key: record for part in records for key, record in part.items()}}
    return write(folder / f"vllm_schedule_{index}_{pid}_{T0}.json", json.dumps(document))


def write_both_sides(folder, iteration, calls, index=None, written=T0):
    write_app_stats(folder, iteration, [call.stats() for call in calls], written)
    write_dump(folder, [call.dumped() for call in calls], iteration if index is None else index)


def write_csv(folder, rows):
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    return write(folder / "request_statistics.csv", *(",".join(map(str, line)) + "\n" for line in lines))


def write_lines(path, documents):
    return write(path, *(json.dumps(document) + "\n" for document in documents))


def rows_of(result, **conditions):
    """The requests that have these values, with None for NULL."""
    table = result.requests.astype(object)
    rows = table.where(table.notna(), None).to_dict("records")
    return [row for row in rows if all(row[column] == value for column, value in conditions.items())]


def assert_has(row, *expected, **more):
    """Numbers are compared to a microsecond, whether in milliseconds or in seconds."""
    wanted = {column: value for values in (*expected, more) for column, value in values.items()}
    for column, value in wanted.items():
        tolerance = 1e-3 if column.endswith("_ms") else 1e-6
        assert row[column] == pytest.approx(value, abs=tolerance), f"{column} is {row[column]}, not {value}"


def assert_request(result, request_id, *expected, **more):
    (row,) = rows_of(result, request_id=request_id)
    assert_has(row, *expected, **more)


def placement(result):
    """The sorted request ids of each (iteration, attempt)."""
    places = {}
    for row in rows_of(result):
        places.setdefault((row["iteration"], row["attempt"]), []).append(row["request_id"])
    return {place: sorted(ids) for place, ids in places.items()}


def ids(*trajectories):
    return sorted(call.id for calls in trajectories for call in calls)


def drawn(result, thread, key=1):
    """A thread's slices in order, each as its name and its start and end in seconds after T0."""
    events = result.trace(key)
    (tid,) = (e["tid"] for e in events if e["name"] == "thread_name" and e["args"]["name"] == thread)
    slices = sorted((e for e in events if e["ph"] == "X" and e["tid"] == tid), key=lambda e: e["ts"])
    return [
        (e["name"], (e["ts"] - T0 * 10**6) / 1e6, (e["ts"] + e["dur"] - T0 * 10**6) / 1e6) for e in slices
    ]


def problems_of(result, kind):
    return [
        (row["file"], int(row["count"]), row["example"]) for row in result.problems if row["kind"] == kind
    ]
