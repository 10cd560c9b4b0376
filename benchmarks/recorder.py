"""What `rollscope.record` costs a step, beside the least that writing the same line can cost.

python benchmarks/recorder.py [DIRECTORY]     DIRECTORY picks the file system to write on
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from rollscope.record import Recorder

TRAJECTORIES, STEPS, ROUNDS = 1_000, 10, 7
TARGET_US = 50
PROMPT = "What is the sum of the first hundred primes? " * 20


def record(folder: Path) -> None:
    recorder = Recorder(folder)
    for _ in range(TRAJECTORIES):
        with recorder.trajectory(iteration=1, prompt=PROMPT) as trajectory:
            for _ in range(STEPS):
                with trajectory.llm("engine-1:8000") as call:
                    call.prompt_len, call.output_len = 1200, 300
                with trajectory.tool("search"):
                    pass
            trajectory.reward = 1.0


def write_ready_steps(folder: Path, step: dict[str, object]) -> None:
    with (folder / "floor.jsonl").open("ab", buffering=0) as file:
        for _ in range(TRAJECTORIES * STEPS):
            file.write(f"{json.dumps(step)}\n".encode())


def microseconds_a_step(work, *arguments) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work(*arguments)
    scale = 1e6 / (TRAJECTORIES * STEPS)
    return (time.perf_counter() - wall) * scale, (time.process_time() - cpu) * scale


def main() -> None:
    rounds = []
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if len(sys.argv) > 1 else None) as name:
        folder = Path(name)
        for _ in range(ROUNDS):
            recorded = microseconds_a_step(record, folder)
            with next(folder.glob("steps*.jsonl")).open() as file:
                step = json.loads(file.readline())
            rounds.append((*recorded, *microseconds_a_step(write_ready_steps, folder, step)))
    wall, cpu, floor_wall, floor_cpu = map(statistics.median, zip(*rounds, strict=True))
    print(f"A step, median of {ROUNDS} rounds of {TRAJECTORIES * STEPS:,}; the target is {TARGET_US} µs")
    print(f"recorder              {wall:5.1f} µs wall  {cpu:5.1f} µs CPU")
    print(f"json.dumps and write  {floor_wall:5.1f} µs wall  {floor_cpu:5.1f} µs CPU")
    print(f"ratio                 {wall / floor_wall:5.1f}          {cpu / floor_cpu:5.1f}")


if __name__ == "__main__":
    main()
