"""What grows with the run is not read or written whole for one more iteration, and still equals scratch."""

import json
import os
import random
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from rollscope._base import layout
from rollscope._base.sql import Resources
from rollscope._convert import inserted_lines
from rollscope._convert.inserted_lines import convert_growing
from rollscope._emit.enhanced_csv import HEADER
from rollscope._emit.whole_csv import seal, write_whole_csv
from rollscope._formats.reading.contract import Piece

CSV_HEADER = "request_id,address,start_time,duration_seconds\n"


@pytest.fixture(autouse=True)
def out_dir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(layout.SPILL).mkdir(parents=True)


def rows(*numbers):
    return [f"app-{number}--0,e,{1.8e9 + number + 0.123456:.6f},0.25\n" for number in numbers]


def converted(lines, earlier=None, header=CSV_HEADER):
    Path("table.csv").write_text(header + "".join(lines))
    return convert_growing(Piece("csv", "table.csv", "table.csv"), None, earlier, Resources())


def content(conversion):
    hashes = sorted(
        value for part in conversion.parts for value in pq.read_table(part)["row_hash"].to_pylist()
    )
    return hashes, conversion.record_count, conversion.problems


def test_only_the_lines_inserted_into_a_csv_are_converted(monkeypatch):
    monkeypatch.setattr(inserted_lines, "_BLOCK_BYTES", 100)
    chance, lines = random.Random(0), rows(*range(20))
    conversion = converted(lines)
    for first in (20, 25, 30):
        for line in rows(*range(first, first + 5)):
            lines.insert(chance.randrange(len(lines) + 1), line)
        earlier, conversion = conversion, converted(lines, conversion)

        (new,) = set(conversion.parts) - set(earlier.parts)
        assert pq.read_metadata(new).num_rows == 5
        assert content(conversion) == content(converted(lines))


@pytest.mark.parametrize(
    ("lines", "header"),
    [
        (rows(1, 3, 4), CSV_HEADER),
        (rows(3, 1, 2, 4), CSV_HEADER),
        (rows(1, 2, 2, 3), CSV_HEADER),
        ([*rows(1, 3), rows(2)[0].replace("0.25", "0.75")], CSV_HEADER),
        (rows(1, 2, 3, 4), CSV_HEADER.replace("address", "status")),
        ([*rows(1, 2, 3), "too,few\n"], CSV_HEADER),
        ([*rows(1, 2, 3), 'app-4--0,e,1800000004.5,"0,25"\n'], CSV_HEADER),
        ([*rows(1, 2, 3), rows(4)[0][:-2]], CSV_HEADER),
        ([], CSV_HEADER),
    ],
    ids=[
        "removed",
        "reordered",
        "repeated",
        "changed",
        "new header",
        "damaged",
        "decimal comma",
        "unfinished",
        "emptied",
    ],
)
def test_any_other_change_of_a_csv_gives_the_result_of_converting_it_whole(lines, header):
    earlier = converted(rows(1, 2, 3))
    assert earlier.checksums

    changed = converted(lines, earlier, header)
    restored = converted(rows(1, 2, 3), changed)

    assert content(changed) == content(converted(lines, header=header))
    assert content(restored) == content(earlier)


def published_csv(parts):
    """As the rule writes it, whose output Snakemake removes first."""
    output = Path(layout.ENHANCED_CSV)
    output.unlink(missing_ok=True)
    for key, text in parts.items():
        part = Path(layout.CSV_PART.format(key=key))
        part.parent.mkdir(parents=True, exist_ok=True)
        part.write_text(text)
    write_whole_csv({key: json.dumps(text) for key, text in parts.items()}, str(output))
    seal()
    assert output.read_text() == HEADER + "".join(parts.values())
    return output


def test_the_enhanced_csv_is_written_again_only_from_the_first_part_that_changed():
    inode = published_csv({"1": "a\n", "2": "b\n", "unplaced": "u\n"}).stat().st_ino

    assert published_csv({"1": "a\n", "2": "b\n", "3": "c\n", "unplaced": "u\n"}).stat().st_ino == inode
    assert published_csv({"1": "a\n", "3": "changed\n"}).stat().st_ino == inode
    published_csv({"2": "b\n"})


def test_a_users_link_to_the_enhanced_csv_is_never_written_to_and_an_edit_is_not_kept():
    Path("snapshot.csv").hardlink_to(published_csv({"1": "a\n"}))

    output = published_csv({"1": "a\n", "2": "b\n"})
    assert Path("snapshot.csv").read_text() == HEADER + "a\n"

    output.write_text(HEADER + "x\nb\n")
    os.utime(output, ns=(0, output.stat().st_mtime_ns + 10**9))  # as if later
    published_csv({"1": "a\n", "2": "b\n", "3": "c\n"})
