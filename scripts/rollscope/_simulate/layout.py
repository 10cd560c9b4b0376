"""Which files record a simulated run, and in which of their variants."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Literal

from rollscope._base.errors import RollscopeError
from rollscope._base.time_zone import zone
from rollscope._simulate.choices import check_choice, check_choices
from rollscope._simulate.spellings import SPELLINGS, Spelling, with_suffix

SOURCES = ("app_stats", "dumps", "csv", "log", "otlp", "steps", "prompts")

_MOST_NOISE = 1000


@dataclass(frozen=True, kw_only=True)
class Layout:
    sources: Sequence[str] = ("app_stats", "dumps", "csv")
    folders: Literal["dated", "flat"] = "dated"
    timezone: str = "UTC"
    engine_ids: str = "cmpl"
    id_suffix: Literal["none", "hex", "index_and_hex"] = "none"
    dump_numbering: Literal["colocated", "iteration", "spanning", "validation"] = "colocated"
    schedule_hook: bool = True
    markers: Literal["rollout", "verl", "none"] = "rollout"
    router_lines: Literal["start", "start_and_end", "none"] = "start"
    log_noise: float = 0.1
    legacy_fields: bool = False  # `chatcmpl-` ids in app_stats, and no inner `request_id` in dumps

    def __post_init__(self) -> None:
        check_choices(self)
        check_choice("engine_ids", self.engine_ids, tuple(SPELLINGS))
        for source in self.sources:
            check_choice("a source", source, SOURCES)
        if not 0 <= self.log_noise <= _MOST_NOISE:
            raise RollscopeError(f"log_noise must be from 0 to {_MOST_NOISE}, not {self.log_noise}")
        try:
            zone(self.timezone)
        except (ValueError, KeyError, OSError):
            raise RollscopeError(
                f"{self.timezone!r} is no time zone; give a name like Asia/Shanghai or an offset like +08:00"
            ) from None

    @property
    def zone(self) -> tzinfo:
        return zone(self.timezone)

    @property
    def spelling(self) -> Spelling:
        return with_suffix(SPELLINGS[self.engine_ids], self.id_suffix)

    def folder(self, run_dir: Path, kind: str, tick: float) -> Path:
        if self.folders == "flat":
            return run_dir
        return run_dir / "logs" / kind / f"{datetime.fromtimestamp(tick, self.zone):%Y%m%d}"


# What both legacy scripts can read.
LEGACY = Layout(folders="flat", engine_ids="chatcmpl", dump_numbering="iteration", legacy_fields=True)
