-- One row per iteration that has engines: how many could be compared, and how much they queued.
-- Reads: engine_verdicts
SELECT
    key,
    count(*) AS engine_count,
    count(slowdown) AS compared_engines,
    count(tpot_ms) AS timed_engines,
    -- The queue of a slow or overloaded engine is charged to that finding.
    sum(queued_request_s) FILTER (NOT is_slow AND NOT is_overloaded) AS queued_for_capacity_s,
    sum(request_s) FILTER (running_request_s IS NOT NULL AND NOT is_slow AND NOT is_overloaded) AS request_s,
    -- Each engine's tokens at the rate that a full batch of its requests gave.
    max(ratio(running_request_s, running_when_queued)) FILTER (queued_request_s >= 0.05 * request_s) AS no_queue_floor_s
FROM engine_verdicts
GROUP BY key
