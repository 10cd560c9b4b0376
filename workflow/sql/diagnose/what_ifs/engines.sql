-- One row per iteration and change that depends on which engines were found slow or overloaded.
-- Reads: chain_engines, chains, engine_verdicts, rollouts
WITH convicted AS (
    SELECT
        iteration, attempt, engine_key,
        if(is_slow, 1 - 1 / slowdown, 0) AS slow_share,
        -- With an even load it would have kept the fleet's pace, but for its own slowness.
        if(is_overloaded, greatest(0, 1 - fleet_pace * if(seems_slow, slowdown, 1)), 0) AS crowding_share,
        if(is_overloaded, queued_beside_room_share, 0) AS movable_share
    FROM engine_verdicts
    WHERE is_slow OR is_overloaded
),

-- A request runs on one engine, and may have queued at another that prefilled it.
parts AS (
    SELECT
        iteration, attempt, chain,
        decode_us * slow_share AS slow_us,
        (llm_us - coalesce(queue_us, 0)) * crowding_share AS imbalance_us,
        0 AS own_queue_us
    FROM chain_engines JOIN convicted USING (iteration, attempt, engine_key)
    UNION ALL
    SELECT iteration, attempt, chain, 0, queue_us * movable_share, queue_us
    FROM chain_engines JOIN (SELECT *, engine_key AS prefill_key FROM convicted) USING (iteration, attempt, prefill_key)
),

delays AS (
    SELECT iteration, attempt, chain, sum(COLUMNS('_us$')) FROM parts GROUP BY iteration, attempt, chain
),

ends AS (
    SELECT
        iteration, attempt,
        max(end_us - coalesce(slow_us, 0)) AS slow,
        max(end_us - coalesce(imbalance_us, 0)) AS imbalance,
        max(end_us - queue_us + coalesce(own_queue_us, 0)) AS capacity
    FROM chains LEFT JOIN delays USING (iteration, attempt, chain)
    GROUP BY iteration, attempt
),

changes AS (
    SELECT key, unnest([
        {change: 'no_slow_engine', end_us: slow,
            is_known: decode_timed_requests > 0 AND (SELECT count(slowdown) > 0 FROM engine_verdicts)},
        {change: 'no_imbalance', end_us: imbalance, is_known: true},
        -- The queue of a slow or overloaded engine stays, since it is charged to that finding.
        {change: 'enough_capacity', end_us: capacity, is_known: queue_timed_requests > 0}
    ], recursive := true)
    FROM ends JOIN rollouts USING (iteration, attempt)
)

SELECT key, change, CAST(NULL AS VARCHAR) AS subject, 'subtraction' AS method, seconds(round(end_us)) AS duration_s
FROM changes
WHERE is_known
