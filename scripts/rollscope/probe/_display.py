"""What `rollscope probe` prints."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from rollscope.probe import EngineStatus, Outcome, Prompts, Replay, Response

_NOTABLE_LAG_S = 0.1
_ERRORS_SHOWN = 3


class Progress:
    """Shows the engines' status, then a bar of the requests done."""

    def __init__(self, workload: Prompts | Replay, repeat: int) -> None:
        self._workload, self._repeat = workload, repeat
        self.bar: tqdm[Any] | None = None  # until the workload begins
        self._failures = 0

    def begin(self, statuses: list[EngineStatus]) -> None:
        print(*map(status_line, statuses), sep="\n", flush=True)
        if ready := sum(status.ready for status in statuses):
            total = self._workload._request_count(ready) * self._repeat
            print(f"Workload: {self._workload}", flush=True)
            self.bar = tqdm(total=total, unit="request", mininterval=1)

    def count(self, response: Response) -> None:
        self._failures += bool(response.error)
        if self.bar is not None:
            self.bar.set_postfix(failed=self._failures, refresh=False)
            self.bar.update()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def status_line(status: EngineStatus) -> str:
    if not status.ready:
        return f"{status.address}: not ready: {status.error}"
    figures = {
        "{} running": status.running,
        "{} waiting": status.waiting,
        "{} slots free": status.free_slots,
        "{:.0%} of the KV cache free": status.free_cache_share,
    }
    load = [template.format(value) for template, value in figures.items() if value is not None]
    return f"{status.address}: ready, model {status.model!r}, {', '.join(load) or 'load not reported'}"


def outcome_lines(outcome: Outcome) -> list[str]:
    lines = []
    for engine in outcome.engines:
        responses = [response for response in outcome.responses if response.address == engine.address]
        lines += _engine_lines(engine.address, responses) if engine.ready else [status_line(engine)]
    if outcome.longest_lag_s > _NOTABLE_LAG_S:
        lines.append(f"This client once stalled for {outcome.longest_lag_s:.2f} s: ticks may be that late.")
    return lines


def _engine_lines(address: str, responses: Sequence[Response]) -> list[str]:
    answered = [response for response in responses if not response.error]
    first_tokens_s, per_token_s = [], []
    for response in answered:
        if response.sent_tick and response.first_token_tick and response.last_token_tick:
            first_tokens_s.append(response.first_token_tick - response.sent_tick)
            if (gaps := (response.output_len or 0) - 1) > 0:
                per_token_s.append((response.last_token_tick - response.first_token_tick) / gaps)
    lines = [
        f"{address}: {len(answered)} of {len(responses)} answered; median as seen from the client: "
        f"TTFT {_median(first_tokens_s)}, TPOT {_median(per_token_s)}"
    ]
    errors = Counter(response.error for response in responses if response.error)
    lines += [f"  {count} failed: {error}" for error, count in errors.most_common(_ERRORS_SHOWN)]
    if uncounted := sum(response.output_len is None for response in answered):
        lines.append(f"  {uncounted} came without usage, so their token counts are unknown")
    return lines


def _median(durations_s: Sequence[float]) -> str:
    return f"{statistics.median(durations_s) * 1e3:.1f} ms" if durations_s else "unknown"
