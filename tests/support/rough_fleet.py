"""A second, harsher model of a fleet, against tuning the diagnosis to `rollscope simulate`.

Prefills stall the batch, long contexts slow it, every batch step is noisy, lengths and tool times are
heavy-tailed, and trajectories are dealt at random.
"""

import heapq
import itertools
import random
from collections import deque
from dataclasses import dataclass, field

T0 = 1_800_000_000


@dataclass
class _Engine:
    slowdown: float
    queue: deque = field(default_factory=deque)
    running: list = field(default_factory=list)
    is_stepping: bool = False


def rough_steps(seed, trajectories=64, engines=8, iterations=1, routing="sticky", slow=None, favoured=None):
    """Lines of a steps file. Engine 0 is `slow` times slower, or gets `favoured` times its share."""
    luck = random.Random(seed)
    for iteration in range(1, iterations + 1):
        fleet = [_Engine(slow if slow and number == 0 else 1) for number in range(engines)]
        homes = [luck.randrange(1 if favoured else 0, engines) for _ in range(trajectories)]
        for job in range(round((favoured or 0) * trajectories / engines)):
            homes[job] = 0
        for step in _Rollout(luck, fleet, homes, routing).play(T0 + 10_000 * iteration):
            yield {"iteration": iteration} | {name: step[name] for name in step if name[0] != "_"}


class _Rollout:
    def __init__(self, luck, fleet, homes, routing):
        self.luck, self.fleet, self.homes, self.routing = luck, fleet, homes, routing
        self.slots = max(8, 3 * len(homes) // len(fleet))
        self.events, self.order, self.steps = [], itertools.count(), []

    def play(self, start):
        for job in range(len(self.homes)):
            self.at(start + self.luck.random() / 10, self.send, job, 0, self.luck.randint(300, 2000), None)
        while self.events:
            now, _, action, arguments = heapq.heappop(self.events)
            action(now, *arguments)
        return self.steps

    def at(self, tick, action, *arguments):
        heapq.heappush(self.events, (tick, next(self.order), action, arguments))

    def send(self, now, job, step, context, previous):
        loads = [len(engine.queue) + len(engine.running) + self.luck.random() for engine in self.fleet]
        number = {
            "sticky": self.homes[job],
            "random": self.luck.randrange(len(loads)),
            "least_loaded": loads.index(min(loads)),
        }[self.routing]
        length = 2 + round(self.luck.lognormvariate(4.6, 1))
        request = {
            "app_id": str(job),
            "step": step,
            "address": f"engine-{number}",
            "prompt_len": context,
            "output_len": length,
            "vllm_start_tick": now,
            "add_tick": now,
            "_left": length,
            "_engine": number,
            "_uncached": 500 if number == previous else context,
        }
        self.steps.append(request)
        engine = self.fleet[number]
        engine.queue.append(request)
        if not engine.is_stepping:
            engine.is_stepping = True
            self.at(now, self.run_batch, engine)

    def run_batch(self, now, engine):
        admitted = []
        while engine.queue and len(engine.running) < self.slots:
            admitted.append(engine.queue.popleft())
            admitted[-1]["schedule_tick"] = now
            engine.running.append(admitted[-1])
        if not engine.running:
            engine.is_stepping = False
            return
        # A few tokens at a time keep the model quick.
        tokens = 1 if admitted else min(4, *(request["_left"] for request in engine.running))
        context = sum(request["prompt_len"] for request in engine.running)
        step_s = (0.015 + 0.0005 * len(engine.running) + 2e-7 * context) * self.luck.lognormvariate(0, 0.2)
        now += tokens * step_s * engine.slowdown + 5e-5 * sum(request["_uncached"] for request in admitted)
        for request in engine.running:
            request.setdefault("prefill_done_tick", now)
            request["_left"] -= tokens
            if not request["_left"]:
                self.finish(now, request)
        engine.running = [request for request in engine.running if request["_left"]]
        self.at(now, self.run_batch, engine)

    def finish(self, now, request):
        tool_end = now + self.luck.lognormvariate(-1, 1.2)
        request |= {"finish_tick": now, "vllm_end_tick": now, "env_start_tick": now, "env_end_tick": tool_end}
        if request["step"] < 11 and self.luck.random() < 0.85:
            context = request["prompt_len"] + request["output_len"] + 500
            self.at(
                tool_end, self.send, int(request["app_id"]), request["step"] + 1, context, request["_engine"]
            )
