-- One row per iteration: the seconds that each fix would save. NULL where the input can't tell.
WITH fleets AS (
    SELECT
        key,
        bool_or(is_slow) AS has_slow_engine,
        bool_or(is_overloaded) AS has_overloaded_engine,
        -- The queue of a slow or overloaded engine is charged to that finding.
        sum(queued_request_s) FILTER (NOT is_slow AND NOT is_overloaded) AS queued_for_capacity_s,
        sum(request_s) FILTER (running_request_s IS NOT NULL AND NOT is_slow AND NOT is_overloaded) AS request_s,
        -- Each engine's tokens at the rate that a full batch of its requests gave.
        max(ratio(running_request_s, running_when_queued)) FILTER (queued_request_s >= 0.05 * request_s) AS no_queue_floor_s
    FROM verdicts
    GROUP BY key
)

SELECT
    key, queued_for_capacity_s, request_s, no_queue_floor_s,
    CASE WHEN queue_timed_requests > 0 THEN duration_s - without_queue_s END AS queue_s,
    CASE WHEN tool_calls > 0 THEN duration_s - without_env_s END AS env_s,
    CASE WHEN tool_calls > 0 THEN duration_s - without_env_over_p95_s END AS env_over_p95_s,
    CASE WHEN routed_requests > 0 THEN duration_s - without_route_s END AS route_s,
    CASE WHEN (SELECT count(slowdown) > 0 FROM verdicts) AND decode_timed_requests > 0
        THEN CASE WHEN has_slow_engine THEN duration_s - without_slow_engine_s ELSE 0 END END AS slow_engine_s,
    CASE WHEN has_overloaded_engine THEN duration_s - without_imbalance_s ELSE 0 END AS imbalance_s,
    CASE WHEN decode_timed_requests > 0 THEN duration_s - without_preemption_s END AS preemption_s,
    duration_s - without_cache_miss_s AS cache_miss_s,
    duration_s - without_length_cap_s AS length_cap_s,
    CASE WHEN (has_slow_engine OR has_overloaded_engine) AND queue_timed_requests > 0
        THEN duration_s - without_queue_elsewhere_s ELSE queue_s END AS capacity_s
FROM rollouts LEFT JOIN fleets USING (key)
