"""Whatever happens to the sources, and wherever runs are killed, the next run equals one from scratch."""

import gzip
import os
import random
import time

import pytest

from support.examples import seeds
from support.live_run import differences, fingerprints, from_scratch, published, small_run, wait_until
from support.pipeline import analyse, started
from support.strangers import scatter

STAGES = (".rollscope/converted/*", ".rollscope/catalog/*", "tables/requests/*", "traces/*", "summary.json")


def is_rewritten(out_dir, pattern):
    def versions():
        return {(entry.name, entry.inode()) for entry in entries() if out_dir.joinpath(entry).match(pattern)}

    def entries():
        folder = (out_dir / pattern).parent
        return list(os.scandir(folder)) if folder.exists() else []

    before = versions()
    return lambda: versions() != before


def cut(path, chance):
    content = path.read_bytes()
    path.write_bytes(content[: chance.randrange(len(content) + 1)])


def drop_lines(path, chance):
    path.write_bytes(b"".join(line for line in path.read_bytes().splitlines(True) if chance.random() < 0.9))


def zip_up(path, _):
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def copy(path, chance):
    (folder := path.parent / f"copy {chance.randrange(3)}").mkdir(exist_ok=True)
    (folder / path.name).write_bytes(path.read_bytes())


def change_a_digit_in_secret(path, chance):
    """The size and the mtime stay."""
    content, status = bytearray(path.read_bytes()), path.stat()
    if places := [place for place, byte in enumerate(content) if chr(byte).isdigit()]:
        content[chance.choice(places)] = ord(chance.choice("0123456789"))
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


CHANGES = (cut, drop_lines, zip_up, copy, change_a_digit_in_secret, lambda path, _: path.unlink())


@pytest.mark.parametrize("seed", seeds(2))
def test_after_kills_and_changes_the_same_command_gives_what_a_first_run_would(seed, tmp_path):
    chance = random.Random(seed)
    run_dir, out_dir = tmp_path / "run", tmp_path / "out"
    writer = small_run(run_dir, 2, ("app_stats", "dumps", "csv", "log", "steps"), seed=seed)
    strangers = scatter(out_dir, chance)
    whole_versions = [from_scratch(run_dir)]

    for round_number, stage in enumerate(chance.sample(STAGES, 3)):
        if round_number:
            if chance.random() < 0.5:
                writer.land()
            for path in chance.sample(sorted(p for p in run_dir.rglob("*.*") if p.suffix != ".gz"), 2):
                chance.choice(CHANGES)(path, chance)
            whole_versions.append(from_scratch(run_dir))
        has_reached_stage = is_rewritten(out_dir, stage)
        with started("run", run_dir, "-o", out_dir) as (process, printed):
            wait_until(lambda: has_reached_stage() or not process.is_alive(), printed)  # noqa: B023
            time.sleep(chance.uniform(0, 0.05))
        for name, content in published(out_dir).items():
            is_whole = any(version.get(name) == content for version in whole_versions)
            assert is_whole or name in strangers, f"{name} is not whole"

    inputs = fingerprints(run_dir)
    analyse(run_dir, out_dir=out_dir)
    outputs = {name: content for name, content in published(out_dir).items() if name not in strangers}
    assert differences(outputs, whole_versions[-1]) == []
    assert {name: (out_dir / name).read_bytes() for name in strangers} == strangers
    assert {str(path.relative_to(out_dir)) for path in out_dir.rglob("*.partial")} <= strangers.keys()
    assert fingerprints(run_dir) == inputs
