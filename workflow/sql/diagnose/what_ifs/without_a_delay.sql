-- One row per iteration and change that spares the chains one kind of delay, where the input shows that delay.
-- Reads: chains, engine_delays, engine_verdicts, rollouts
-- A chain is a trajectory or, in an iteration that has none, a request.
-- Every chain's end is worked out again, since another may become the last.
WITH ends AS (
    SELECT key, unnest([
        {change: 'no_queue', end_us: max(end_us - queue_us)},
        {change: 'no_env', end_us: max(end_us - env_us)},
        {change: 'env_capped_at_p95', end_us: max(end_us - env_over_p95_us)},
        {change: 'no_router_wait', end_us: max(end_us - route_us)},
        {change: 'no_preemption', end_us: max(end_us - coalesce(preemption_us, 0))},
        {change: 'no_cache_miss', end_us: max(end_us - coalesce(cache_miss_us, 0))},
        {change: 'no_length_cap', end_us: max(end_us - coalesce(length_cap_us, 0))},
        {change: 'no_slow_engine', end_us: max(end_us - coalesce(slow_us, 0))},
        {change: 'no_imbalance', end_us: max(end_us - coalesce(imbalance_us, 0))},
        -- The queue of a slow or overloaded engine stays, since it is charged to that finding.
        {change: 'enough_capacity', end_us: max(end_us - queue_us + coalesce(convicted_queue_us, 0))}
    ], recursive := true)
    FROM (SELECT * REPLACE (CAST(end_us AS DOUBLE) AS end_us) FROM chains) LEFT JOIN engine_delays USING (key, chain)
    GROUP BY key
)

SELECT key, change, CAST(NULL AS VARCHAR) AS subject, 'subtraction' AS method, seconds(round(end_us)) AS duration_s
FROM ends JOIN rollouts USING (key)
WHERE CASE
    WHEN change IN ('no_queue', 'enough_capacity') THEN queue_timed_requests > 0
    WHEN change IN ('no_env', 'env_capped_at_p95') THEN tool_calls > 0
    WHEN change = 'no_router_wait' THEN routed_requests > 0
    WHEN change = 'no_preemption' THEN decode_timed_requests > 0
    WHEN change = 'no_slow_engine' THEN decode_timed_requests > 0 AND (SELECT count(slowdown) > 0 FROM engine_verdicts)
    ELSE true
END
