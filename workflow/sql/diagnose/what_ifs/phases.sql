-- One row per iteration and change that spares every chain one kind of delay.
-- Reads: chains, rollouts
-- Every chain's end is worked out again, since another may become the last.
WITH ends AS (
    SELECT
        iteration, attempt,
        max(end_us - queue_us) AS queue,
        max(end_us - env_us) AS env,
        max(end_us - env_over_p95_us) AS env_over_p95,
        max(end_us - route_us) AS route,
        max(end_us - coalesce(preemption_us, 0)) AS preemption,
        max(end_us - coalesce(cache_miss_us, 0)) AS cache_miss,
        max(end_us - coalesce(length_cap_us, 0)) AS length_cap
    FROM chains
    GROUP BY iteration, attempt
),

changes AS (
    SELECT key, unnest([
        {change: 'no_queue', end_us: queue, is_known: queue_timed_requests > 0},
        {change: 'no_env', end_us: env, is_known: tool_calls > 0},
        {change: 'env_capped_at_p95', end_us: env_over_p95, is_known: tool_calls > 0},
        {change: 'no_router_wait', end_us: route, is_known: routed_requests > 0},
        {change: 'no_preemption', end_us: preemption, is_known: decode_timed_requests > 0},
        {change: 'no_cache_miss', end_us: cache_miss, is_known: true},
        {change: 'no_length_cap', end_us: length_cap, is_known: true}
    ], recursive := true)
    FROM ends JOIN rollouts USING (iteration, attempt)
)

SELECT key, change, CAST(NULL AS VARCHAR) AS subject, 'subtraction' AS method, seconds(round(end_us)) AS duration_s
FROM changes
WHERE is_known
