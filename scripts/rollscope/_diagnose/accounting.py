"""Where the run's records went, and how many requests they are."""

from collections.abc import Mapping

from rollscope._base import layout
from rollscope._base.errors import RollscopeError
from rollscope._base.problems import SKIPPED_RECORDS
from rollscope._base.words import Fields
from rollscope._catalog.catalog import Catalog
from rollscope._diagnose.matching import total


def record_counts(catalog: Catalog, tallies: Mapping[str, Fields]) -> dict[str, int]:
    """The readers count what was read, and the join counts the rest. A difference is a bug."""
    every = tallies.values()
    skipped = sum(problem["count"] for problem in catalog.problems if problem["kind"] in SKIPPED_RECORDS)
    read, rows = catalog.record_count + skipped, total(every, "requests") + total(every, "seen_twice")
    accounted = {
        "requests": rows,
        "merged": total(every, "request_records") - rows,
        "markers_and_outcomes": catalog.marker_count + total(every, "outcome_records"),
        "listed": skipped + total(every, "never_sent_records"),
    }
    if read != sum(accounted.values()) or accounted["merged"] < 0:
        raise RollscopeError(
            f"{read:,} records were read and {sum(accounted.values()):,} are accounted for, so no report is "
            f"written. Delete {layout.WORK} in out_dir and run again. If this comes back, it is a fault of "
            "Rollscope's: please report it."
        )
    return {"read": read, **accounted}


def request_counts(tallies: Mapping[str, Fields], by_status: Fields) -> dict[str, object]:
    every = tallies.values()
    requests, seen_twice = total(every, "requests"), total(every, "seen_twice")
    return {
        "total": requests,
        "by_status": by_status,
        "with_engine_record": requests + seen_twice - total(every, "agent_only"),
        "engine_only": total(every, "engine_only"),
        "seen_twice": seen_twice,
        "client_timed": total(every, "client_timed"),
        "unplaced": total((tallies[key] for key in tallies if layout.is_unplaced(key)), "requests"),
    }
