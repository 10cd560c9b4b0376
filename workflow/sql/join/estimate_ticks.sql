-- One row per request with a call of which only the duration is known, with ticks for it. The call is placed
-- backwards from the trajectory's next known tick, or else from its totals line.
-- Reads: joined
WITH incomplete AS (
    SELECT key_no, app_id FROM joined
    WHERE key_no IN $key_nos
        AND (llm_s IS NOT NULL AND vllm_start_tick IS NULL OR env_s IS NOT NULL AND env_start_tick IS NULL)
),

intervals AS (
    SELECT row_no, key_no, app_id, step, nth, totals_tick, unnest([
        {is_env: false, start_tick: vllm_start_tick, duration_s: llm_s, known_tick: coalesce(vllm_start_tick, route_tick)},
        {is_env: true, start_tick: env_start_tick, duration_s: env_s, known_tick: env_start_tick}
    ], recursive := true)
    FROM joined SEMI JOIN incomplete USING (key_no, app_id)
),

-- Seconds without ticks from this interval to the trajectory's end. A list is summed in its order, and a window is not.
remaining AS (
    SELECT
        *,
        coalesce(list_sum(list(duration_s) FILTER (start_tick IS NULL) OVER from_here), 0) AS unplaced_s,
        max(totals_tick) OVER (PARTITION BY key_no, app_id, nth) AS end_tick
    FROM intervals
    WINDOW from_here AS (PARTITION BY key_no, app_id, nth ORDER BY step DESC, is_env DESC, row_no ROWS UNBOUNDED PRECEDING)
),

placed AS (
    SELECT
        *,
        coalesce(first_value(known_tick + unplaced_s IGNORE NULLS) OVER later, end_tick) - unplaced_s AS estimate_tick
    FROM remaining
    WINDOW later AS (PARTITION BY key_no, app_id, nth ORDER BY step, is_env, row_no ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
),

estimates AS (
    SELECT
        row_no,
        min(estimate_tick) FILTER (NOT is_env) AS llm_start_tick,
        min(estimate_tick) FILTER (is_env) AS tool_start_tick
    FROM placed
    WHERE step IS NOT NULL AND start_tick IS NULL AND duration_s IS NOT NULL AND estimate_tick IS NOT NULL
    GROUP BY ALL
)

SELECT
    row_no,
    coalesce(llm_start_tick, vllm_start_tick) AS vllm_start_tick,
    coalesce(llm_start_tick + llm_s, vllm_end_tick) AS vllm_end_tick,
    coalesce(tool_start_tick, env_start_tick) AS env_start_tick,
    coalesce(tool_start_tick + env_s, env_end_tick) AS env_end_tick,
    true AS is_estimated
FROM joined JOIN estimates USING (row_no)
