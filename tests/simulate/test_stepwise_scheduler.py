"""One stepwise engine, on a clock where step k runs from tick k to tick k + 1."""

import pytest

from rollscope._base.errors import RollscopeError
from rollscope._simulate.stepwise.kv_cache import KvCache, name_blocks
from rollscope._simulate.stepwise.scheduler import Batch, Generation, Scheduler
from rollscope._simulate.stepwise.step_cost import step_us
from rollscope._simulate.truth import Request


class Engine:
    def __init__(self, slots=8, budget=1000, kv_tokens=None, prefix_cache=True):
        self.scheduler = Scheduler(slots, budget, KvCache(kv_tokens, prefix_cache))
        self.tick = 1
        self.latest = {}

    def add(self, job, prompt, output, group_tokens=0):
        request = self.latest[job] = Request("", "", 0, prompt, output, "", None)
        blocks = name_blocks(prompt + output - 1, job, 0, group_tokens)
        self.scheduler.add(Generation(job, request, blocks, known=prompt, final=prompt + output))
        return request

    def step(self):
        batch = self.scheduler.start_step(self.tick)
        self.tick += 1
        for job in self.scheduler.end_step(self.tick):
            self.latest[job].finish_tick = self.tick
        return batch

    def drain(self):
        """The tokens of each step."""
        tokens = []
        while self.scheduler.load:
            tokens.append(self.step().tokens)
        return tokens

    def serve(self, *request, **options):
        served = self.add(*request, **options)
        self.drain()
        return served


def ticks(request):
    return request.schedule_tick, request.prefill_done_tick, request.finish_tick


def test_a_prompt_is_prefilled_in_chunks_and_its_last_chunk_gives_the_first_token():
    engine = Engine(budget=40)
    request = engine.add(0, prompt=100, output=3)
    assert engine.drain() == [40, 40, 20, 1, 1]
    assert ticks(request) == (1, 4, 6)


def test_decoding_comes_first_in_the_budget_and_shares_its_step_with_a_prefill():
    engine = Engine(budget=40)
    engine.add(0, prompt=10, output=9)
    assert engine.step() == Batch(requests=1, tokens=10, context_tokens=10, attended_pairs=55)
    long, short = engine.add(1, prompt=50, output=1), engine.add(2, prompt=5, output=1)
    assert engine.step() == Batch(2, 1 + 39, 11 + 39, 11 + sum(range(1, 40)))
    assert engine.step() == Batch(3, 1 + 11 + 5, 12 + 50 + 5, 12 + sum(range(40, 51)) + 15)
    assert (ticks(long), ticks(short)) == ((2, 4, 4), (3, 4, 4))


def test_a_request_waits_for_a_slot():
    engine = Engine(slots=2)
    requests = [engine.add(job, 10, output) for job, output in enumerate([5, 2, 1])]
    engine.drain()
    assert list(map(ticks, requests)) == [(1, 2, 6), (1, 2, 3), (3, 4, 4)]


def test_a_request_waits_until_its_whole_prompt_fits_and_none_overtakes_it():
    engine = Engine(budget=48, kv_tokens=6 * 16)
    requests = [engine.add(0, 40, 3), engine.add(1, 49, 1), engine.add(2, 1, 1)]  # 3, 4 and 1 blocks
    engine.drain()
    assert [request.schedule_tick for request in requests] == [1, 4, 5]


@pytest.mark.parametrize(("prefix_cache", "recomputed"), [(True, 17), (False, 33)])
def test_the_newest_request_is_preempted_and_recomputes_what_was_evicted(prefix_cache, recomputed):
    engine = Engine(kv_tokens=4 * 16, prefix_cache=prefix_cache)
    old, new, queued = engine.add(0, 30, 6), engine.add(1, 30, 6), engine.add(2, 33, 1)
    # The fourth step needs a third block for each. The old one takes the second of the new one's.
    assert engine.drain() == [60, 2, 2, 1, 1, 1, recomputed, 1, 1, 33]
    assert (ticks(old), old.status) == ((1, 2, 7), "ok")
    assert (ticks(new), new.preempt_tick, new.resume_tick, new.cached_len) == ((1, 2, 10), 4, 7, 0)
    assert queued.schedule_tick == 10


def test_the_newest_request_preempts_itself_if_it_is_the_one_to_grow():
    engine = Engine(kv_tokens=3 * 16)
    engine.add(0, 2, 4)
    new = engine.add(1, 32, 2)
    assert engine.drain() == [34, 1, 1, 1, 1]
    assert (new.preempt_tick, new.resume_tick) == (2, 5)


def test_a_later_turn_reuses_full_blocks_but_not_the_last_token_of_the_reply():
    engine = Engine()
    engine.serve(0, prompt=40, output=8)  # 47 tokens were computed
    assert engine.serve(0, prompt=60, output=5).cached_len == 32  # and now 64
    assert engine.serve(0, prompt=90, output=1).cached_len == 64
    assert engine.serve(1, prompt=90, output=1).cached_len == 0


def test_a_group_shares_its_prompt_within_one_step_and_in_memory():
    engine = Engine(kv_tokens=5 * 16)
    samples = [engine.add(job, 40, 2, group_tokens=40) for job in range(3)]
    assert engine.drain() == [40 + 8 + 8, 3]
    assert [sample.cached_len for sample in samples] == [0, 32, 32]


def test_a_prompt_that_is_cached_whole_computes_its_last_block_again():
    engine = Engine()
    engine.serve(0, 48, 1, group_tokens=48)
    assert engine.serve(1, 48, 1, group_tokens=48).cached_len == 32


@pytest.mark.parametrize(("job", "cached_len"), [(0, 48), (1, 16)])
def test_the_least_recently_used_context_is_evicted_from_its_end(job, cached_len):
    engine = Engine(kv_tokens=8 * 16)
    for each, prompt in [(0, 32), (1, 48), (0, 48), (2, 64)]:
        engine.serve(each, prompt, 1)
    assert engine.serve(job, 50, 1).cached_len == cached_len


def test_a_request_that_can_never_fit_is_an_error():
    assert Engine(kv_tokens=32).serve(0, 30, 3).finish_tick == 4
    with pytest.raises(RollscopeError, match="needs 48 tokens"):
        Engine(kv_tokens=32).add(0, 30, 4)


def test_the_cost_of_a_step():
    assert step_us(1, 1, 1000, 1000) == pytest.approx(8000 + 60 + 3052 + 80 + 2.6, abs=1)
    assert step_us(2, 995, 5000, 10**6) == pytest.approx(8000 + 120 + 70_064 + 400 + 2600, abs=1)
