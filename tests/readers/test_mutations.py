"""Random damage never crashes a reader, costs an undamaged line its records, or loses a record unlisted."""

import random
import re
from collections import Counter

import pytest

from rollscope._base.problems import LOSSES
from rollscope._formats import formats
from support import reader_driver
from support.examples import seeds
from support.format_samples import write_samples

# Without these words a record is rightly taken for something else.
TELLING_WORDS = {
    "log": rb"\|?(prefill |decode )?trajectory (performance status|canceled|reward),|chat (start|end) time:"
    rb"| ?(prompt_length|appID|start_time|total_llm_time):|llm_step_times:\[.*|.*(perf-stat|timing_s).*",
    "spans": rb'"(resourceSpans|scopeSpans|spans|name|llm_request)"',
    "app_stats": rb'"requests"',
}
JUNK = (
    b"",
    b"\x00",
    b"\xff",
    b'"',
    b",",
    b":",
    b"{",
    b"}",
    b"[",
    b"]",
    b"-",
    b"\\",
    b"\x1b[0m",
    b"NaN",
    b"1e999",
)
JUNK += (b"9" * 40, b"null", b"\\ud800", "\u00a0".encode(), b" ")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return write_samples(tmp_path_factory.mktemp("run"))


def mutated(line, name, chance):
    spared = [match.span() for match in re.finditer(TELLING_WORDS.get(name, rb"(?!)"), line)]
    start = chance.randrange(len(line))
    stop = min(start + chance.choice([0, 1, 1, 3, 20]), len(line) - 1)
    if any(first <= stop and start <= last for first, last in spared):
        return line
    return (
        line[:start] + chance.choice([*JUNK, bytes([chance.randrange(14, 256)])]) + line[max(start, stop) :]
    )


def identities(rows):
    return Counter((row["kind"], row.get("raw_id"), row.get("app_id"), row.get("step")) for row in rows)


@pytest.mark.parametrize("name", formats())
def test_damage_is_survived_and_every_loss_is_listed(name, samples, tmp_path):
    def read(lines):
        return reader_driver.read(name, tmp_path / samples[name].name, b"".join(lines), lists_faults=True)

    lines = samples[name].read_bytes().splitlines(keepends=True)
    whole = read(lines)
    first = formats()[name].growth == "inserted"  # below the header
    for seed in seeds(60):
        chance = random.Random(seed)
        hit = chance.sample(range(first, len(lines)), min(len(lines) - first, chance.choice([1, 1, 3])))
        result = read(mutated(line, name, chance) if no in hit else line for no, line in enumerate(lines))

        is_listed = LOSSES & result.counts.keys()
        assert len(result.rows) >= len(whole.rows) or is_listed, f"seed {seed}"
        if formats()[name].growth:
            undamaged = read(line for no, line in enumerate(lines) if no not in hit)
            assert not identities(undamaged.rows) - identities(result.rows), f"seed {seed}"
