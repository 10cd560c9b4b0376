import gzip
import itertools
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollscope._base.problems import ProblemLog
from rollscope._base.words import say
from rollscope._formats.log import blocks
from rollscope._formats.log import reader as log
from rollscope._formats.reading import records
from rollscope._formats.reading.contract import Context, Piece
from support import components

APP = "48-183753f1-2011-4a8f-9824-2908e58733ea681391"
STATUS = "trajectory performance status"
NOON = 1765339200  # 2025-12-10 12:00:00 at UTC+8
EIGHT_HOURS = 8 * 3600


def record(message, date="2025-12-10 12:00:00,250"):
    return f"{date}|INFO|router.py|chat():208|{message}"


def router(tick=NOON + 0.25, date="2025-12-10 12:00:00,250", lead="", key="chat start time"):
    fields = f"{key}:{tick}, appID:{APP}, address:10.0.0.1:60549-4, request_id:{APP}--2"
    return record(f"{lead}{STATUS}, {fields}", date)


def call(kind="llm", start="2025-12-10 12:00:00.000001", end="2025-12-10 12:00:01.500001", seconds="1.5"):
    return record(
        f"{STATUS}, appID:{APP}, step_idx:2, start_time:{start}, end_time:{end}, {kind}_time: {seconds}"
    )


def totals(llm="[1.5, 2.5]", env="[0.5, 1e-05]", lengths=""):
    return record(
        f"{STATUS}, appID:{APP}, total_llm_time:4.0, llm_step_times:{llm}, {lengths}total_env_time:0.5, "
        f"env_step_times:{env},  total_prompt_tokens:3, total_response_tokens:4"
    )


LENGTHS = record(f"{STATUS}, appID:{APP}, step_idx:2, prompt_length:372, response_length:512, env_length:7")
LISTS = "llm_step_input_lengths: [358, 711], llm_step_output_lengths: [336, 257], "
CANCELED = record(f"trajectory canceled, appID:{APP}, step_idx:13")
REWARD = record(f"trajectory reward, appID: {APP}, tool call reward: 0,res reward: 0.5, final reward: -0.25")
BEGIN = record("|perf-stat|rollout| generate_sequences iteration: 10 begin, tasks: 512, actual_batch_num: 1")
END = record("|perf-stat|rollout| ===rollout iteration: 11, timing/rollout : 61.2034===")
VERL = "step:11 - training/global_step:12 - timing_s/gen:61.2 - timing_s/step:118.9 - perf/time_per_step:7.5"

STEP = {"app_id": APP, "step": 2}
ROUTER = {"app_id": APP, "address": "10.0.0.1:60549-4", "raw_id": f"{APP}--2"}
ROUTE = {"kind": "route", "route_tick": NOON + 0.25, **ROUTER}
LLM = {
    "kind": "llm",
    **STEP,
    "vllm_start_tick": 1765339200.000001,
    "vllm_end_tick": 1765339201.500001,
    "llm_s": 1.5,
}
ENV = {
    "kind": "env",
    **STEP,
    "env_start_tick": 1765339200.000001,
    "env_end_tick": 1765339201.500001,
    "env_s": 1.5,
}
STEP_MARKER = {"kind": "step_marker", "iteration": 11, "rollout_s": 61.2, "train_step_s": 118.9}


def total(step, **columns):
    return {"kind": "totals", "app_id": APP, "step": step, **columns}


EVERY_KIND = {
    router(): [ROUTE],
    BEGIN: [{"kind": "begin_marker", "iteration": 11}],
    router(NOON + 0.5, key="chat end time"): [{"kind": "route_end", "end_time": NOON + 0.5, **ROUTER}],
    call("llm"): [LLM],
    call("env"): [ENV],
    LENGTHS: [{"kind": "lengths", **STEP, "prompt_len": 372, "output_len": 512}],
    totals(lengths=LISTS): [
        total(0, llm_s=1.5, env_s=0.5, prompt_len=358, output_len=336),
        total(1, llm_s=2.5, env_s=1e-05, prompt_len=711, output_len=257),
    ],
    CANCELED: [{"kind": "canceled", "app_id": APP, "step": 13}],
    REWARD: [{"kind": "reward", "app_id": APP, "reward": -0.25}],
    END: [{"kind": "end_marker", "iteration": 11, "rollout_s": 61.2034}],
    VERL: [STEP_MARKER],
}
EVERY_ROW = [row for rows in EVERY_KIND.values() for row in rows]


def text(*lines):
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


class Result:
    def __init__(self, path, cuts=(), timezone=None):
        log_of_problems = ProblemLog()
        self.error, found = None, []
        try:
            for start, stop in itertools.pairwise([0, *cuts, None]):
                piece = Piece("log", str(path), path.name, start, stop)
                for table in log.read(piece, Context(log_of_problems, timezone)):
                    records.typed(table).validate(full=True)
                    found += table.to_pylist()
        except (EOFError, OSError) as error:
            self.error = error
        found.sort(key=lambda row: row["position"])
        self.full = [{name: value for name, value in row.items() if value is not None} for row in found]
        self.rows = [without(row, "position", "logged_tick", "assumed_zone") for row in self.full]
        self.listed = log_of_problems.rows()
        self.problems = {}
        for problem in self.listed:
            self.problems[problem["kind"]] = self.problems.get(problem["kind"], 0) + problem["count"]

    def column(self, name):
        return [row.get(name) for row in self.full]


def without(row, *names):
    return {name: value for name, value in row.items() if name not in names}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")

    def read(data, name="train.log", timezone="+08:00", cuts=()):
        (folder / name).write_bytes(data)
        return Result(folder / name, cuts, timezone)

    return read


# Records


def test_every_kind_of_record(read):
    data = text(*EVERY_KIND)
    result = read(data, timezone=None)
    assert (result.rows, result.problems) == (EVERY_ROW, {})
    assert set(result.column("logged_tick")) == {NOON + 0.25}
    assert set(result.column("assumed_zone")) == {None}
    assert all(data.startswith((b"trajectory ", b"|perf", b"step:"), at) for at in result.column("position"))


@pytest.mark.parametrize(
    "dress",
    [
        "[train_cluster] (AgentExecutor pid=681, ip=10.0.0.2) {}\n",
        "\x1b[36m(Runner pid=1)\x1b[0m \x1b[36m(AgentExecutor pid=681)\x1b[0m {}\x1b[0m\n",
        "\x1b[36m(Runner pid=1) \x1b[0m{}\n",
        "{}\r\n",
        "{}  \n\n",
        "\r 45%|████▌     | 9/20 [00:01<00:01,  7.5it/s]{}\n",
        "{}\r 45%|████▌     | 9/20\n",
        "\udcff\udcfe\x00 no line end {}\n\udcc3\n",
        "[train_cluster] (AgentExecutor pid=681, ip=10.0.0.2) {}",
        "(AgentExecutor pid=681) {} ",
    ],
)
def test_what_surrounds_a_record_changes_nothing(read, dress):
    result = read(text("".join(dress.format(line) for line in EVERY_KIND)))
    assert (result.rows, result.problems) == (EVERY_ROW, {})


def test_a_date_straight_after_a_number_is_no_part_of_it(read):
    result = read(text(router() + call() + CANCELED + record("chatter")))
    assert result.rows == [ROUTE, LLM, *EVERY_KIND[CANCELED]]


@pytest.mark.parametrize("blank", ["", "   ", "\t"])
def test_spacing_after_colons_and_commas(read, blank):
    def respace(line):
        line = line.replace(": ", ":").replace(", ", "," + blank)
        for key in (
            "ID",
            "idx",
            "time",
            "times",
            "length",
            "lengths",
            "address",
            "_id",
            "reward",
            "iteration",
        ):
            line = line.replace(f"{key}:", f"{key}:{blank}")
        return line

    result = read(text(*map(respace, EVERY_KIND)))
    assert (result.rows, result.problems) == (EVERY_ROW, {})


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        (router(lead="prefill "), [ROUTE | {"role": "p"}]),
        (router(lead="decode "), [ROUTE | {"role": "d"}]),
        (router(key="prefill start time"), [ROUTE | {"role": "p"}]),
        (router(key="decode chat start time"), [ROUTE | {"role": "d"}]),
        (router().replace("10.0.0.1:60549-4", ""), [without(ROUTE, "address")]),
        (router().replace("10.0.0.1:60549-4", "[::1]:80"), [ROUTE | {"address": "[::1]:80"}]),
        (call().replace(APP, "007"), [LLM | {"app_id": "007"}]),
        (call().replace(APP, "=题('x')"), [LLM | {"app_id": "=题('x')"}]),
        (call(start="2025-12-10 12:00:00"), [LLM | {"vllm_start_tick": NOON}]),
        (call(seconds="1e-05"), [LLM | {"llm_s": 1e-05}]),
        (call().split("|")[-1], [LLM]),
        (totals("[]", "[]"), []),
        (totals("[1, 2]", "[3]"), [total(0, llm_s=1, env_s=3), total(1, llm_s=2)]),
        (totals("[ ]", "[np.float64(0.5)]"), [total(0, env_s=0.5)]),
        (REWARD.replace(", tool", " tool").replace(",res", " res"), EVERY_KIND[REWARD]),
        ("step:11 - timing_s/step:118.9 - timing_s/gen_max:3 - timing_s/gen:np.float64(61.2)", [STEP_MARKER]),
    ],
)
def test_other_forms(read, line, rows):
    result = read(text(line))
    assert (result.rows, result.problems) == (rows, {})


def test_other_messages_give_nothing(read):
    result = read(
        text(
            record(
                f"{STATUS}, prompt truncation judge, appID:1, step_idx:0, current step_prompt_length: 889"
            ),
            record(f"{STATUS}, appID:1, metrics:{{'steps': 2, step_idx: 1, llm_time: 2.0}}"),
            record(f"{STATUS}, appID:1, step_idx:1, start_time:1765.5, end_time:1765.5 + 2.5, env_time: 9.0"),
            call("env", end="2025-12-10 12:00:00 + 1.5"),
            record(f"{STATUS}, appID:1, step_idx:1, a_later_release:3"),
            record("|perf-stat|rollout| rollout worker put_data iteration-3 to train"),
            record("|perf-stat|rollout| generate_sequences iteration: 3 end"),
            record("call tool step: 0 end ..."),
            '    logger.warning(f"trajectory canceled, appID:{application_id}, step_idx:{step_idx}")',
            "the trajectory reward, which we maximise",
            "step:0 - val-core/reward/mean@1:0.5",
        )
    )
    assert (result.rows, result.problems) == ([], {})


@pytest.mark.parametrize("data", [b"", b"\n", b"no line end", bytes(range(256))])
def test_a_log_without_records(read, data):
    for result in read(data), read(gzip.compress(data), "train.log.gz"):
        assert (result.rows, result.problems, result.error) == ([], {}, None)


def test_a_real_log():
    result = Result(components.real_run("real-log") / "train.log")
    steps = [row for row in result.rows if row["kind"] == "totals"]
    assert (len(steps), len({row["app_id"] for row in steps}), result.problems) == (5, 4, {})
    assert sum(row["llm_s"] for row in steps) == pytest.approx(79.5364, abs=1e-4)
    assert sum(row["env_s"] for row in steps) == pytest.approx(4.7640, abs=1e-4)
    assert [row["reward"] for row in result.rows if row["kind"] == "reward"] == [0, 0, 0, 1]
    assert result.rows[0]["env_start_tick"] == datetime(2026, 11, 20, 8, 7, 23, 379621, UTC).timestamp()
    assert len(result.rows) == 16


# Damage


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        *(
            (call(seconds=bad), [without(LLM, "llm_s")])
            for bad in ("nan", "inf", "None", "-1", "1e999", "1.5x", "")
        ),
        *(
            (call(start=bad), [without(LLM, "vllm_start_tick")])
            for bad in (
                "2025-02-29 12:00:00",
                "2025-12-10",
                "2025-12-10 24:00:00",
                "0001-01-01 00:00:00",
                "\udcff",
            )
        ),
        *((router(bad), [without(ROUTE, "route_tick")]) for bad in (1e11, -1, "nan")),
        (router().replace("60549", "\udcff"), [without(ROUTE, "address")]),
        (LENGTHS.replace("372", "3.5"), [{"kind": "lengths", **STEP, "output_len": 512}]),
        (totals("[None, 2]", "[3]"), [total(0, env_s=3), total(1, llm_s=2)]),
        (totals("[1, 2", "[3]"), [total(0, env_s=3)]),
        (totals("None", "[3]"), [total(0, env_s=3)]),
        (END.replace("61.2034===", "6"), [{"kind": "end_marker", "iteration": 11}]),
        (VERL.replace("61.2", "nan"), [without(STEP_MARKER, "rollout_s")]),
    ],
)
def test_a_bad_value_costs_only_itself(read, line, rows):
    result = read(text(line, call()))
    assert (result.rows, result.problems) == ([*rows, LLM], {"bad_value": 1})


@pytest.mark.parametrize(
    "line",
    [
        *(call().replace("step_idx:2", f"step_idx:{bad}") for bad in ("x", -1, 2**31)),
        call().replace(APP, ""),
        call().replace(APP, "4\udcff8"),
        *(call().partition(cut)[0] for cut in (", appID", "2011", "_idx", "_time", "end_time", "llm_")),
        router().removesuffix("--2"),
        router() + "Loading weights",
        VERL.partition("global")[2],
        router().partition("address")[0],
        totals().partition("2.5")[0],
        REWARD.partition("final")[0],
        END.replace("11", "x"),
        END.partition("1, timing")[0],
        BEGIN.replace(": 10", f": {2**31 - 1}"),
        VERL.replace("step:11", f"step:{2**31}"),
    ],
)
def test_a_damaged_record_is_listed(read, line):
    result = read(text(call("env"), line, call()))
    assert (result.rows, result.problems) == ([ENV, LLM], {"bad_record": 1})
    assert result.listed[0]["file"] == "train.log"
    assert result.listed[0]["example"].startswith("byte ")


def test_folded_lines_are_counted(read):
    result = read(
        text(
            f"{call()} [repeated 7x across cluster]",
            f"{router()}\x1b[32m [repeated 3x across cluster] (Ray deduplicates logs by default.)\x1b[0m",
            f"{END} [repeated 2x across cluster]",
            record("chatter [repeated 100x across cluster]"),
        )
    )
    assert (result.rows, result.problems) == ([LLM, ROUTE, *EVERY_KIND[END]], {"folded_log_lines": 6 + 2 + 1})
    assert "RAY_DEDUP_LOGS=0" in say(result.listed[0]["message"])


@pytest.mark.parametrize("line", EVERY_KIND)
def test_an_unfinished_line_never_gives_a_wrong_value(read, line):
    inside_numbers = [stop for stop in range(len(line) - 45, len(line) + 1) if line[stop - 1].isdigit()]
    for stop in inside_numbers[::-1][:8]:
        result = read(line[:stop].encode())
        assert (result.rows, result.problems) in [(EVERY_KIND[line], {}), ([], {"bad_record": 1})]
        assert all("once it is whole" in say(problem["message"]) for problem in result.listed)


@pytest.mark.parametrize("line", EVERY_KIND)
def test_an_unfinished_line_is_used_if_something_follows_its_values(read, line):
    usable = line in (BEGIN, END, VERL, LENGTHS, totals(lengths=LISTS))
    assert read(line.encode()).rows == (EVERY_KIND[line] if usable else [])


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 2200), st.integers(0, 30), st.binary(max_size=3)), max_size=20))
def test_random_damage_gives_only_valid_values(read, edits):
    data = bytearray(text(*EVERY_KIND))
    for at, length, replacement in edits:
        data[at : at + length] = replacement
    for row in read(bytes(data)).full:
        assert all(
            0 <= value < 1e11 for name, value in row.items() if name.endswith(("_tick", "_time", "_s"))
        )


@pytest.mark.parametrize("name", ["train.log", "train.log.gz"])
def test_long_lines(read, name):
    longest = "x" * (blocks.MAX_LINE_BYTES - len(call())) + call()
    data = text(longest, "x" + longest, call("env"))
    result = read(gzip.compress(data, 1) if name.endswith(".gz") else data, name)
    assert (result.rows, result.problems) == ([LLM, ENV], {"line_too_long": 1})
    assert result.column("position")[-1] == data.rindex(b"trajectory")


def test_a_long_message_is_read_only_so_far(read):
    padding = "x" * (1 << 20)
    result = read(text(f"{call()}, {padding}", call().replace("llm_time", f"{padding}, llm_time")))
    assert (result.rows, result.problems) == ([LLM], {"bad_record": 1})


def test_a_file_without_a_line_end_is_never_held_whole(tmp_path):
    with (tmp_path / "zeros.log").open("wb") as file:
        file.truncate(4 * blocks.MAX_LINE_BYTES)
    problems = ProblemLog()
    assert list(blocks.forwards(Piece("log", file.name, "zeros.log"), problems)) == []
    assert [(problem["kind"], problem["count"]) for problem in problems.rows()] == [("line_too_long", 1)]


def test_a_truncated_gzip_keeps_what_was_read(read):
    stored = gzip.compress(text(call(), call("env"), LENGTHS), compresslevel=0)
    result = read(stored[: stored.index(b"response_length")], "train.log.gz")
    assert (result.rows, result.problems) == ([LLM, ENV], {"bad_record": 1})
    assert isinstance(result.error, EOFError)


# Time zones


@pytest.mark.parametrize(
    ("timezone", "tick", "assumed"),
    [
        (None, NOON + EIGHT_HOURS, "utc"),
        ("Asia/Shanghai", NOON, "setting"),
        ("-03:30", NOON + 41400, "setting"),
    ],
)
def test_without_a_router_line_the_zone_is_assumed(read, timezone, tick, assumed):
    (row,) = read(text(call(start="2025-12-10 12:00:00")), timezone=timezone).full
    assert (row["vllm_start_tick"], row["logged_tick"], row["assumed_zone"]) == (tick, tick + 0.25, assumed)


@pytest.mark.parametrize("offset_s", [-12 * 3600, 0, 20700, 14 * 3600])
def test_a_router_line_outranks_the_setting(read, offset_s):
    noon = NOON + EIGHT_HOURS - offset_s
    line = call(start="2025-12-10 12:00:00")
    result = read(text(line, router(noon - 2.5), line), timezone="Europe/Paris")
    assert result.column("vllm_start_tick") == [noon, None, noon]
    assert result.column("assumed_zone") == [None] * 3


def test_a_router_line_with_a_wild_tick_or_no_date_gives_no_offset(read):
    result = read(text(router(), router(NOON // 10), router(NOON + 3600).split("|")[-1], call()))
    assert result.rows[-1] == LLM


@pytest.mark.parametrize("change", [1743296400, 1761440400], ids=["spring", "autumn"])
def test_daylight_saving(read, change):
    def date(tick):
        return f"{datetime.fromtimestamp(tick, ZoneInfo('Europe/Paris')):%Y-%m-%d %H:%M:%S}"

    def routed(tick):
        return router(tick, f"{date(tick)},000")

    def called(start, end):
        return call(start=date(change + start), end=date(change + end), seconds=end - start)

    lines = [
        routed(change - 20),
        called(-20, -10),
        called(-20, 5),
        routed(change + 6),
        called(-9, 7),
        called(6, 9),
    ]
    calls = [row for row in read(text(*lines)).rows if row["kind"] == "llm"]
    spans = [(row["vllm_start_tick"] - change, row["vllm_end_tick"] - change) for row in calls]
    assert spans == [(-20, -10), (-20, 5), (-9, 7), (6, 9)]


def test_an_undated_marker_takes_the_date_of_the_last_dated_line(read):
    split_date = record("chatter", "2025-12-10 12:00:08\n000")
    result = read(text(VERL, record("chatter", "2025-12-10 12:00:07,000"), split_date, VERL))
    assert result.column("logged_tick") == [None, NOON + 7]


# Pieces and blocks

LONG_LOG = [
    *EVERY_KIND,
    record("chatter", "2025-12-10 12:00:09,000"),
    "x" * 700,
    VERL,
    router(NOON - 3600),
    call(),
]


def test_pieces_give_the_rows_of_the_whole(read):
    data = text(*LONG_LOG)
    cuts = [at + 1 for at, byte in enumerate(data) if byte == ord("\n")]
    assert read(data, timezone=None, cuts=cuts).full == read(data, timezone=None).full


@pytest.mark.parametrize("name", ["train.log", "train.log.gz"])
def test_blocks_give_the_rows_of_the_whole(read, monkeypatch, name):
    data = text(call(), call("env"), LENGTHS, *LONG_LOG)
    whole = read(data, timezone=None).full
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 333)
    assert read(gzip.compress(data) if name.endswith(".gz") else data, name, timezone=None).full == whole


def test_a_piece_looks_back_only_so_far(read, monkeypatch):
    before = text(router(), *["chatter " * 100] * 1000, "x" * 600_000)
    data = before + text(call())
    assert read(data, timezone=None, cuts=[len(before)]).rows == [ROUTE, LLM]
    monkeypatch.setattr(blocks, "LOOK_BACK_BYTES", 1_000_000)
    assert read(data, timezone=None, cuts=[len(before)]).column("assumed_zone") == [None, "utc"]
