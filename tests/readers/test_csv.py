import csv
import gzip
import re

import pytest

from rollscope._formats import formats
from rollscope._formats.csv import rows as csv_rows
from rollscope._formats.reading.contract import UnreadableError
from support import reader_driver
from support.components import ROOT

CLEAN = """\
request_id,app_id,address,base_address,start_time,end_time,duration_seconds,duration_ms,status,\
start_timestamp,has_end_event,total_events
007--0,007,h:1-0,h,1798193614.5780203,1798193616.9655588,2.387538433074951,2387.538433074951,completed,\
1798193614.5780203,True,2
007--1,007,h:1-0,h,1798193617.25,,,,incomplete,1798193617.25,False,1
"""
SHARED = {"kind": "step", "app_id": "007", "address": "h:1-0", "base_address": "h"}
ROWS = [
    {
        **SHARED,
        "raw_id": "007--0",
        "route_tick": 1798193614.5780203,
        "end_time": 1798193616.9655588,
        "duration_seconds": 2.387538433074951,
        "duration_ms": 2387.538433074951,
        "router_status": "completed",
        "start_timestamp": 1798193614.5780203,
        "has_end_event": True,
        "total_events": 2,
    },
    {
        **SHARED,
        "raw_id": "007--1",
        "route_tick": 1798193617.25,
        "router_status": "incomplete",
        "start_timestamp": 1798193617.25,
        "has_end_event": False,
        "total_events": 1,
    },
]
HEADER, BODY = CLEAN.split("\n", 1)
NOON = 1765368000  # 2025-12-10 12:00:00 UTC

AS_SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("2387.5", '"2,387.5').replace("951,comp", '951",comp'),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "padded": re.sub(r"[^,\n]+", " \\g<0>\u00a0", CLEAN),
    "headers": HEADER.replace("_", " ").title() + "\n" + BODY,
    "upper-case flags": CLEAN.replace("True", "TRUE").replace("False", "FALSE"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,,,,,,,\n  \n"),
    "title": "请求统计, by request_id\n,,\n".encode("gbk") + CLEAN.encode(),
    "index and notes": "".join(f',{line},"a\nb"\n' for line in CLEAN.splitlines()[1:]).join(
        [f",{HEADER},\n", ""]
    ),
    "no final newline": CLEAN.rstrip(),
    "blanks spelled out": CLEAN.replace(",,,,", ",N/A,None,-,"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="request_statistics.csv", **options):
        return reader_driver.read("csv", tmp_path / name, content, **options)

    return read


def test_the_example_is_read_exactly():
    path = ROOT / "example" / "request_statistics.csv"
    written = list(csv.DictReader(path.read_text().splitlines()))
    result = reader_driver.read("csv", path)
    assert (len(result.rows), result.problems) == (91, [])
    for column, name in [("route_tick", "start_time"), ("end_time",) * 2, ("duration_ms",) * 2]:
        assert result.column(column) == [float(row[name]) for row in written]


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_saved_file_gives_the_clean_result(read, form):
    assert read(AS_SAVED[form]) == reader_driver.Result(ROWS, [])


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_saved_file_is_recognised(form):
    content = AS_SAVED[form]
    assert formats()["csv"].recognises(content.encode() if isinstance(content, str) else content)


PRECISE = f"{NOON}.4367"
DATE = "2025-12-10 20:00:00.4367"


@pytest.mark.parametrize(
    ("content", "stand_alone"),
    [
        (f"request_id,start_time\na,{PRECISE}\nb,\n", True),
        (f"\ufeffrequest_id;start_time\r\na;{PRECISE}\r\n", True),
        (f"request_id,start_time,start_timestamp\na,{DATE},{PRECISE}\n", True),
        (f"request_id,start_time,start_timestamp\na,{DATE},{PRECISE}\nb,{DATE},\n", False),
        (f"request_id,start_time\na,{DATE}\n", False),
        (f"request_id,start_time\na,{NOON}.5\n", False),
        ("request_id;duration_ms\na;0,5\n", False),
        ("request_id;duration_ms\na;2,387\nb;0.5\n", False),
        ("title\nrequest_id\na\n", False),
        ("request_id\na\n".encode("utf-16"), False),
        ('request_id,status\na,"b\nc"\n', False),
        ("request_id\ra\r", False),
        ("request_id,status\na,completed", False),
        ("request_id", False),
    ],
)
def test_lines_stand_alone_only_if_no_other_could_change_their_reading(read, content, stand_alone):
    result = read(content)
    assert (result.lines_stand_alone, result.problems) == (stand_alone, [])


def test_gzip(read):
    assert read(gzip.compress(CLEAN.encode()), "it's {a} [b] 中.csv.gz").rows == ROWS


def test_only_request_id_is_needed_and_it_stays_text(read):
    assert read("request_id\n007\nNA\n1e5\n").rows == [
        {"kind": "step", "raw_id": x} for x in ("007", "NA", "1e5")
    ]
    assert read(HEADER + "\n") == reader_driver.Result([], [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "empty"), (BODY, "request_id column"), ("request_id,status,Status\n", "status twice")],
)
def test_an_unreadable_file_names_its_cause(read, content, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("cell", "timezone", "tick", "assumed"),
    [
        ("2025-12-10 12:00:00.436777", None, NOON + 0.436777, "utc"),
        ("2025-12-10 20:00:00.436777", "Asia/Shanghai", NOON + 0.436777, "setting"),
        ("2025/12/10 6:30:00.5", "-05:30", NOON + 0.5, "setting"),
        ("2025-12-10T20:00:00.5+08:00", "-05:00", NOON + 0.5, None),
        ("10.12.2025 12:00:00,5", None, NOON + 0.5, "utc"),
        ("13/12/2025 12:00:00.5", None, NOON + 3 * 86400 + 0.5, "utc"),
        ("12/13/2025 1:00:00.5 PM", None, NOON + 3 * 86400 + 3600.5, "utc"),
        ("1.765368000500000000e+09", "+08:00", NOON + 0.5, None),
    ],
)
def test_times(read, cell, timezone, tick, assumed):
    result = read(f"request_id;start_time\na;{cell}\n", timezone=timezone)
    assert (result.column("route_tick"), result.column("assumed_zone")) == ([tick], [assumed])
    assert result.problems == []


def test_start_timestamp_fixes_the_zone_of_the_dates(read):
    result = read(
        "request_id,start_time,end_time,start_timestamp\n"
        f"a,2025-12-10 20:00:00.436777,2025-12-10 20:00:02.125,{NOON}.4367771\n"
        "b,2025-12-10 20:00:03.5,,\n",
        timezone="-05:00",
    )
    assert result.column("route_tick") == [NOON + 0.4367771, NOON + 3.5]
    assert result.column("end_time") == [NOON + 2.125, None]
    assert result.column("assumed_zone") == [None, None]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        *(
            (cell, "lost its precision")
            for cell in ["1.79819E+09", "58:24.4", "2025/12/10 11:58", "46001.4989"]
        ),
        ("10/12/2025 12:00:00.5", "day or the month"),
        ("2025-10-26 02:30:00.5", "clocks change"),
        *(
            (cell, "neither epoch seconds nor a date")
            for cell in [
                "inf",
                "-1",
                "#VALUE!",
                "2025-02-30 12:00:00",
                "1960-01-01 12:00:00",
            ]
        ),
    ],
)
def test_a_time_in_doubt_never_becomes_a_tick(read, cell, cause):
    result = read(f"request_id,start_time\na,{cell}\nb,{NOON}.125\n", timezone="Europe/Berlin")
    assert (result.column("route_tick"), result.counts) == ([None, NOON + 0.125], {"bad_value": 1})
    assert cause in result.messages


@pytest.mark.parametrize(
    ("times", "ticks", "counts"),
    [
        ("1798193615,1798193617,2.387538", [None], {"bad_value": 2}),
        ("1798193614.58,1798193616.96,2.387538", [None], {"bad_value": 2}),
        ("1798193615,,2.387538", [None], {"bad_value": 1}),
        ("1798193615,1798193617,", [1798193615], {"coarse_times": 2}),
        ("1798193615,1798193617.5,2.5", [1798193615], {}),
    ],
)
def test_rounded_times_are_told_by_their_durations(read, times, ticks, counts):
    result = read(f"request_id,start_time,end_time,duration_seconds\na,{times}\n")
    assert (result.column("route_tick"), result.counts) == (ticks, counts)


@pytest.mark.parametrize(
    ("other", "durations"), [("0,5", [2.387, 0.5]), ("0.5", [2387, 0.5]), ("5", [None, 5])]
)
def test_a_comma_is_read_as_the_rest_of_the_file_shows(read, other, durations):
    result = read(f"request_id;duration_ms\na;2,387\nb;{other}\n")
    assert result.column("duration_ms") == durations
    assert ("decimal comma" in result.messages) == (None in durations)


def test_bad_values_cost_only_themselves(read):
    result = read(
        b"request_id,duration_ms,has_end_event,total_events,status\na,-3,maybe,1.5,caf\xe9\nb,3,1,2.0,\n"
    )
    assert result.rows == [
        {"kind": "step", "raw_id": "a", "router_status": "caf\ufffd"},
        {"kind": "step", "raw_id": "b", "duration_ms": 3, "has_end_event": True, "total_events": 2},
    ]
    assert result.counts == {"bad_value": 3, "repaired_value": 1}


@pytest.mark.parametrize("row", ["x,1", ",007,,,,,,,,,,", '"x,,,,,,,,,,,', "Total,,,,,,4.5,,,,,3", HEADER])
def test_an_unusable_row_is_one_bad_record(read, row):
    result = read(f"{HEADER}\n{row}\n{BODY}")
    assert (result.rows, result.counts) == (ROWS, {"bad_record": 1})


@pytest.mark.parametrize(
    "content",
    [
        "request_id,start_time\na--0,1798193614.5780203\na--1,1798193617.4481344\n",
        "start_time,request_id\n1798193614.5780203,a--1\n1798193617.4481344,a--12\n",
        "request_id,status\na--0,completed\na--1,incomplete\n",
    ],
)
def test_a_last_row_cut_anywhere_gives_no_wrong_value(read, content):
    whole = read(content).rows
    for cut in range(content.index("\n", 30) + 2, len(content) - 1):
        result = read(content[:cut])
        assert result.rows[0] == whole[0]
        assert all(row.items() <= whole[1].items() for row in result.rows[1:]), content[:cut]
        assert "once whole" in result.messages or content[cut - 1] == ","


def test_blocks_join_up_and_a_row_over_the_limit_is_left_out(read, monkeypatch):
    monkeypatch.setattr(csv_rows, "MAX_LINE_LENGTH", 300)
    result = read(CLEAN + BODY * 4 + "x" * 301 + "\n" + BODY * 5 + "y" * 2000 + "\n" + BODY)
    assert (result.rows, result.counts) == (ROWS * 11, {"line_too_long": 2})
