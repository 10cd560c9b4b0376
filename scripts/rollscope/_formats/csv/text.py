"""Cut a CSV file into tables of text cells, in bounded memory, whatever a spreadsheet did to its layout."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from rollscope._base.problems import ProblemLog
from rollscope._formats.reading.contract import Piece, UnreadableError

KEY = "request_id"
MAX_LINE_LENGTH = 4_000_000  # also the length of a block, so no longer line can hide in one

_MAX_LINES_ABOVE_HEADER = 100
_DELIMITERS = ",;\t|"
_LABELS = (KEY, "total", "totals", "grand total", "sum", "average", "mean", "合计", "总计", "平均")
_WHOLE_WORDS = frozenset({"completed", "incomplete", "true", "false"})
_REPLACED = "\N{REPLACEMENT CHARACTER}"
_UNFINISHED = "If the file is still being written, it is read once whole; if not, end it with a newline."


@dataclass(frozen=True)
class _Header:
    delimiter: str
    names: list[str]


def blocks(piece: Piece, columns: Collection[str], problems: ProblemLog) -> Iterator[pa.Table]:
    """Those of `columns` that the file has, trimmed, with NULL for an empty cell. Every row has a KEY."""
    with io.BufferedReader(pa.input_stream(piece.path)) as stream:
        encoding = json.detect_encoding(stream.peek(4)[:4])  # reads the BOM; nothing in it is about JSON
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        parser = _Parser(_find_header(text, columns), columns, piece.name, problems)
        while block := text.read(MAX_LINE_LENGTH):
            begun = len(block) - block.rfind("\n") - 1
            block += text.readline(MAX_LINE_LENGTH + 1 - begun)
            lines_end = block.rfind("\n") + 1
            if len(block) - lines_end > MAX_LINE_LENGTH:
                message = f"A row is longer than {MAX_LINE_LENGTH:,} characters, so it is left out."
                problems.add("line_too_long", piece.name, message, block[lines_end:])
                while (rest := text.readline(MAX_LINE_LENGTH)) and not rest.endswith("\n"):
                    pass
                block = block[:lines_end]
            yield parser.parse(block[:lines_end], last_line=block[lines_end:])


def _find_header(text: TextIO, columns: Collection[str]) -> _Header:
    for _ in range(_MAX_LINES_ABOVE_HEADER):
        line = text.readline(csv.field_size_limit())
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            names = [_column_name(cell, columns) for cell in cells]
            if KEY in names:
                if repeated := [name for name in columns if names.count(name) > 1]:
                    raise UnreadableError(f"The header has {repeated[0]} twice. Remove one of the columns.")
                return _Header(delimiter, [name or str(place) for place, name in enumerate(names)])
    raise UnreadableError(
        f"The file is empty, or has no header with a {KEY} column in its first {_MAX_LINES_ABOVE_HEADER} "
        "lines. If it is still being written, it is read once it is whole; if not, save it as CSV with "
        "its header."
    )


def _column_name(cell: str, columns: Collection[str]) -> str | None:
    letters = re.sub(r"[\s_-]", "", cell.lower())
    return next((name for name in columns if name.replace("_", "") == letters), None)


class _Parser:
    def __init__(self, header: _Header, columns: Collection[str], file: str, problems: ProblemLog) -> None:
        self._header, self._file, self._problems = header, file, problems
        self._columns = [name for name in header.names if name in columns]

    def parse(self, lines: str, last_line: str) -> pa.Table:
        """`last_line` is the end of a file that has no final newline."""
        rows = self._rows(lines)
        if last_line.strip():
            rows = pa.concat_tables([rows, self._last_row(last_line, rows)])
        return rows

    def _last_row(self, line: str, above: pa.Table) -> pa.Table:
        """A writer may have stopped inside the last cell."""
        row = self._rows(line, advice=_UNFINISHED)
        name = self._header.names[-1]
        if not row.num_rows or name not in self._columns:
            return row
        cell = row[name][0].as_py()
        if cell is None or _looks_whole(name, cell, above[name]):
            return row
        if name == KEY:
            self._skip("The last row may be cut short", line, _UNFINISHED)
            return row.slice(0, 0)
        message = f"The last row's {name} may be cut short, so it is left unknown. {_UNFINISHED}"
        self._problems.add("bad_value", self._file, message, cell)
        return row.set_column(row.column_names.index(name), name, pa.nulls(1, pa.string()))

    def _rows(self, lines: str, advice: str = "Correct the row, or make the file again.") -> pa.Table:
        def skip_misshapen(row: arrow_csv.InvalidRow) -> str:
            if row.text.strip(f'{_DELIMITERS} "'):
                cause = "A row has more or fewer cells than the header"
                self._skip(cause, row.text, advice, count=row.text.count("\n") + 1)
            return "skip"

        data = self._without_open_quotes(lines, advice).encode() or b"\n"
        cells = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=self._header.names, use_threads=False, block_size=len(data)),
            arrow_csv.ParseOptions(delimiter=self._header.delimiter, invalid_row_handler=skip_misshapen),
            arrow_csv.ConvertOptions(
                include_columns=self._columns,
                column_types=dict.fromkeys(self._columns, pa.string()),
                check_utf8=False,
            ),
        )
        rows = self._records(pa.table({name: _trimmed(cells[name]) for name in self._columns}), advice)
        if _REPLACED in lines:
            self._list_replaced(rows)
        return rows

    def _list_replaced(self, rows: pa.Table) -> None:
        for name in self._columns:
            if damaged := rows[name].filter(pc.match_substring(rows[name], _REPLACED)):
                message = f"{name} has bytes that are not UTF-8; they were replaced. Save the file as UTF-8."
                self._problems.add("repaired_value", self._file, message, damaged[0].as_py(), len(damaged))

    def _without_open_quotes(self, lines: str, advice: str) -> str:
        """A quote that is never closed would swallow every row below it."""
        if '"' not in lines or lines.count('"') % 2 == 0:
            return lines
        kept = []
        for line in lines.split("\n"):
            if line.count('"') % 2:
                self._skip("A row has a quote that is not closed", line, advice)
            else:
                kept.append(line)
        return "\n".join(kept)

    def _records(self, rows: pa.Table, advice: str) -> pa.Table:
        if rows[KEY].null_count:
            keyless = rows.filter(pc.is_null(rows[KEY]))
            for cells in zip(*keyless.to_pydict().values(), strict=True):
                if any(cells):
                    self._skip(f"A row has no {KEY}", ",".join(cell or "" for cell in cells), advice)
            rows = rows.filter(pc.is_valid(rows[KEY]))
        if (pc.min(pc.binary_length(rows[KEY])).as_py() or 0) > max(map(len, _LABELS)):
            return rows
        is_label = pc.is_in(pc.utf8_lower(rows[KEY]), pa.array(_LABELS))
        for label in rows[KEY].filter(is_label).to_pylist():
            self._skip("A row is a total or a second header", label, "Remove it from the file.")
        return rows.filter(pc.invert(is_label))

    def _skip(self, cause: str, example: str, advice: str, count: int = 1) -> None:
        self._problems.add("bad_record", self._file, f"{cause}, so it is left out. {advice}", example, count)


def _looks_whole(name: str, cell: str, above: pa.ChunkedArray) -> bool:
    if any(word.startswith(cell.lower()) for word in _WHOLE_WORDS):
        return cell.lower() in _WHOLE_WORDS
    if pc.index(above, cell).as_py() >= 0:
        return name != KEY  # step 1 of a trajectory, or its step 12 cut short
    return len(above) > above.null_count and len(cell) >= int(pc.max(pc.utf8_length(above)).as_py())


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    is_empty = pc.equal(pc.binary_length(cells), 0)
    return pc.if_else(is_empty, None, cells) if pc.any(is_empty).as_py() else cells
