"""`logs_<unix ms>.log`: the trainer's whole output, one file for each launch."""

from operator import itemgetter
from pathlib import Path

from rollscope._simulate.layout import Layout
from rollscope._simulate.randomness import stream
from rollscope._simulate.scenario import Scenario
from rollscope._simulate.truth import Iteration
from rollscope._simulate.writers.log_records import LogRecords
from rollscope._simulate.writers.source import SourceWriter

_START_UP_S = 30
_RUNNER = b"[train_cluster] (HybridTaskRunner pid=6748) "
_NOISE = (
    b"[train_cluster] (vLLMServer pid=7001) INFO [loggers.py:123] Engine 000: Running: 12 reqs, Waiting: 0\n",
    b"[train_cluster] (vLLMServer pid=7002) WARNING sampler falls back [repeated 7x across cluster]\n",
    _RUNNER + b"        advantages: Tensor(shape=torch.Size([64, 2048]), device=cpu, dtype=torch.float32),\n",
    _RUNNER + b"responses: [" + b"151643, " * 300 + b"151645]\n",
    _RUNNER + b"tool output: \xc4\xe3\xba\xc3 \xff\xfe\n",
    _RUNNER + b"trajectory performance status, metrics:{'steps': 4, 'llm_time': 12.5, 'env_time': 1.5}\n",
    # A progress bar has no newline, so the next record begins in mid-line.
    "\rTraining Progress:  12%|█▏        | 24/200 [48:10<5:53:20, 120.46s/it]".encode(),
)


class LogWriter(SourceWriter):
    def __init__(self, run_dir: Path, scenario: Scenario, layout: Layout) -> None:
        super().__init__(run_dir, scenario, layout)
        self._logs: dict[int, Path] = {}

    def add(self, iteration: Iteration) -> None:
        launched_ms = int((iteration.start_tick - _START_UP_S) * 1000)
        path = self._logs.setdefault(iteration.launch, self.run_dir / f"logs_{launched_ms}.log")
        lines = [(tick, text.encode()) for tick, text in LogRecords(self.layout).of(iteration)]
        lines += self._noise(iteration)
        lines.sort(key=itemgetter(0))
        self.append(path, b"".join(line for _, line in lines))

    def _noise(self, iteration: Iteration) -> list[tuple[float, bytes]]:
        random = stream(self.scenario.seed, "log noise", iteration.position)
        count = round(self.layout.log_noise * len(iteration.requests))
        ticks = random.uniform(iteration.start_tick, iteration.end_tick, count).tolist()
        kinds = random.integers(len(_NOISE), size=count).tolist()
        return [(tick, _NOISE[kind]) for tick, kind in zip(ticks, kinds, strict=True)]
