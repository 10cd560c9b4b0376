-- One row per iteration and change that spares the chains one kind of delay, where the input shows that delay.
-- Reads: chains, engine_delays, engine_verdicts, rollouts
-- A chain is a trajectory or, in an iteration that has none, a request.
-- Every chain's end is worked out again, since another may become the last.
WITH ends AS (
    SELECT
        key,
        max(end_us - queue_us) AS queue,
        max(end_us - env_us) AS env,
        max(end_us - env_over_p95_us) AS env_over_p95,
        max(end_us - route_us) AS route,
        max(end_us - coalesce(preemption_us, 0)) AS preemption,
        max(end_us - coalesce(cache_miss_us, 0)) AS cache_miss,
        max(end_us - coalesce(length_cap_us, 0)) AS length_cap,
        max(end_us - coalesce(slow_us, 0)) AS slow,
        max(end_us - coalesce(imbalance_us, 0)) AS imbalance,
        -- The queue of a slow or overloaded engine stays, since it is charged to that finding.
        max(end_us - queue_us + coalesce(convicted_queue_us, 0)) AS capacity
    FROM chains LEFT JOIN engine_delays USING (key, chain)
    GROUP BY key
),

changes AS (
    SELECT key, unnest([
        {change: 'no_queue', end_us: queue, is_known: queue_timed_requests > 0},
        {change: 'no_env', end_us: env, is_known: tool_calls > 0},
        {change: 'env_capped_at_p95', end_us: env_over_p95, is_known: tool_calls > 0},
        {change: 'no_router_wait', end_us: route, is_known: routed_requests > 0},
        {change: 'no_preemption', end_us: preemption, is_known: decode_timed_requests > 0},
        {change: 'no_cache_miss', end_us: cache_miss, is_known: true},
        {change: 'no_length_cap', end_us: length_cap, is_known: true},
        {change: 'no_slow_engine', end_us: slow,
            is_known: decode_timed_requests > 0 AND (SELECT count(slowdown) > 0 FROM engine_verdicts)},
        {change: 'no_imbalance', end_us: imbalance, is_known: true},
        {change: 'enough_capacity', end_us: capacity, is_known: queue_timed_requests > 0}
    ], recursive := true)
    FROM ends JOIN rollouts USING (key)
)

SELECT key, change, CAST(NULL AS VARCHAR) AS subject, 'subtraction' AS method, seconds(round(end_us)) AS duration_s
FROM changes
WHERE is_known
