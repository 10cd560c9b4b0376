"""request_statistics_enhanced.csv, written a part per iteration: formatting it whole is slow."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from rollscope import _atomic, _layout
from rollscope._sql import Database


def write_part(db: Database, key: str) -> None:
    requests = _layout.REQUESTS.format(key=key)
    db.export("emit/enhanced_csv", _layout.CSV_PART.format(key=key), "FORMAT csv", requests=requests)


def concatenate(parts: Iterable[str], output: str) -> None:
    with _atomic.replacing(output) as partial, partial.open("wb") as whole:
        for index, path in enumerate(parts):
            with Path(path).open("rb") as part:
                if index:
                    part.readline()  # the header
                shutil.copyfileobj(part, whole, 1 << 20)
