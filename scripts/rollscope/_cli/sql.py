"""`rollscope sql`"""

import argparse
import csv
import glob
import sys
from collections.abc import Sequence

import duckdb
import msgspec
from tabulate import tabulate

from rollscope import _tables
from rollscope._emit.cells import as_cell
from rollscope._errors import RollscopeError


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    parser.add_argument("out_dir", metavar="OUT_DIR")
    parser.add_argument("query", help='DuckDB SQL, as "select status, count(*) from requests group by all"')
    parser.add_argument("--format", choices=("table", "csv", "json"), default="table")
    options = parser.parse_args(arguments)

    with duckdb.connect(config={"temp_directory": ""}) as connection:
        try:
            for table, files in _tables.tables(options.out_dir).items():
                paths = [glob.escape(str(file.resolve())) for file in files]
                connection.read_parquet(paths, hive_partitioning=False).create_view(table)
            rows = connection.execute(options.query).fetchall()
        except duckdb.Error as error:
            raise RollscopeError(str(error)) from error
        columns = [column[0] for column in connection.description or ()]

    if options.format == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(as_cell, row) for row in [columns, *rows])
    elif options.format == "json":
        print(msgspec.json.encode([dict(zip(columns, row, strict=True)) for row in rows]).decode())
    else:
        print(tabulate(rows, columns, missingval="NULL", disable_numparse=True))
    return 0
