-- Give ticks to the calls of which the log has only the duration: each is placed backwards from the
-- trajectory's next known tick, or else from its totals line.
WITH incomplete AS (
    SELECT app_id FROM joined
    WHERE (llm_s IS NOT NULL AND vllm_start_tick IS NULL) OR (env_s IS NOT NULL AND env_start_tick IS NULL)
),

intervals AS (
    SELECT app_id, step, nth, totals_tick, unnest([
        {is_env: false, start_tick: vllm_start_tick, duration_s: llm_s, known_tick: coalesce(vllm_start_tick, route_tick)},
        {is_env: true, start_tick: env_start_tick, duration_s: env_s, known_tick: env_start_tick}
    ], recursive := true)
    FROM joined SEMI JOIN incomplete USING (app_id)
),

-- Seconds without ticks from this interval to the trajectory's end.
remaining AS (
    SELECT
        *,
        coalesce(sum(duration_s) FILTER (start_tick IS NULL) OVER from_here, 0) AS unplaced_s,
        max(totals_tick) OVER (PARTITION BY app_id, nth) AS end_tick
    FROM intervals
    WINDOW from_here AS (PARTITION BY app_id, nth ORDER BY step DESC, is_env DESC ROWS UNBOUNDED PRECEDING)
),

placed AS (
    SELECT
        *,
        coalesce(first_value(known_tick + unplaced_s IGNORE NULLS) OVER later, end_tick) - unplaced_s AS estimate_tick
    FROM remaining
    WINDOW later AS (PARTITION BY app_id, nth ORDER BY step, is_env ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
),

estimates AS (
    SELECT
        app_id, step, nth,
        min(estimate_tick) FILTER (NOT is_env) AS llm_start_tick,
        min(estimate_tick) FILTER (is_env) AS tool_start_tick
    FROM placed
    WHERE start_tick IS NULL AND duration_s IS NOT NULL AND estimate_tick IS NOT NULL
    GROUP BY ALL
)

UPDATE joined AS request SET
    vllm_start_tick = coalesce(llm_start_tick, vllm_start_tick),
    vllm_end_tick = coalesce(llm_start_tick + llm_s, vllm_end_tick),
    env_start_tick = coalesce(tool_start_tick, env_start_tick),
    env_end_tick = coalesce(tool_start_tick + env_s, env_end_tick),
    is_estimated = true
FROM estimates
WHERE request.app_id = estimates.app_id AND request.step = estimates.step AND request.nth = estimates.nth
