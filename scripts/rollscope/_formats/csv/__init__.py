"""request_statistics.csv."""

from rollscope._formats.csv.reader import read
from rollscope._formats.reading.contract import Format

FORMAT = Format(
    name="csv",
    glob_setting="request_statistics_glob",
    noun="request_statistics CSV",
    read=read,
    recognises=lambda head: b"request_id" in head,
    side="agent",
    precedence=50,
    id_style="saved",
    growth="inserted",
    has_dates=True,
    is_router_table=True,
)
