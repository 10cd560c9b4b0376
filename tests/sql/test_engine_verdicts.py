"""When an engine is found slow or overloaded: at each threshold, and not just below it."""

import pytest

from support.sql_rows import iterations, rows_of

HEALTHY = {
    "address": "e",
    "engines": 4,
    "requests": 100,
    "peer_requests": 100.0,
    "assignments": 100.0,
    "all_assignments": 400.0,
    "request_s": 100.0,
    "peer_request_s": 100.0,
    "queued_request_s": 0.0,
    "peer_queued_s": 0.0,
    "queued_beside_room_share": 0.0,
    "slowdown": 1.0,
    "slower_share": 1.0,
    "comparison_weight": 50.0,
    "tpot_noise": 0.1,
}
CROWDED = {"requests": 200, "request_s": 200.0, "assignments": 200.0, "all_assignments": 500.0}
QUEUED = {"queued_request_s": 50.0, "queued_beside_room_share": 0.5, "peer_queued_s": 12.5}


def verdicts(figures, repeats=1):
    rollouts = iterations(*[{}] * repeats, timed_trajectories=500, engines=[HEALTHY | figures])
    rows = rows_of("diagnose/engine_verdicts", rollouts=rollouts)
    return {name for name in ("slow", "overloaded") if all(row[f"is_{name}"] for row in rows)}


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        ({"slowdown": 1.2}, {"slow"}),
        ({"slowdown": 1.19}, set()),
        ({"slowdown": 1.5, "slower_share": 0.74}, set()),
        (CROWDED, {"overloaded"}),
        (CROWDED | {"requests": 199}, set()),
        (CROWDED | {"request_s": 199.0}, set()),
        (CROWDED | {"slowdown": 1.31}, {"overloaded"}),
        (CROWDED | {"slowdown": 1.32}, {"overloaded", "slow"}),
        (QUEUED, {"overloaded"}),
        (QUEUED | {"queued_beside_room_share": 0.49}, set()),
        (QUEUED | {"peer_queued_s": 12.6}, set()),
        (QUEUED | {"slowdown": 1.5}, {"slow"}),
    ],
)
def test_thresholds(figures, expected):
    assert verdicts(figures) == expected


@pytest.mark.parametrize(
    ("figures", "verdict"),
    [
        ({"slowdown": 1.3, "comparison_weight": 1.0}, "slow"),
        (CROWDED | {"assignments": 10.0, "all_assignments": 25.0}, "overloaded"),
    ],
)
def test_what_may_be_chance_in_one_iteration_is_not_over_many(figures, verdict):
    assert (verdicts(figures), verdicts(figures, repeats=10)) == (set(), {verdict})
