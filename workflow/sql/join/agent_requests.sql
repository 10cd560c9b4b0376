-- One row per request that the agent's side knows, merged field by field from every source.
WITH reports AS (
    SELECT *, coalesce(step_id(app_id, step), raw_id) AS step_key
    FROM records
    WHERE kind IN ('step', 'route', 'route_end', 'llm', 'env', 'lengths', 'totals')
),

-- A source reports a step more than once when files overlap, and when the step was sent again.
repeated_steps AS (
    SELECT step_key FROM reports GROUP BY step_key, source, kind, role HAVING count(*) > 1
),

twins AS (
    SELECT
        row_hash, step_key, source, kind, role, tick,
        dense_rank() OVER (PARTITION BY step_key, source, kind, role, file, tick ORDER BY row_hash) AS twin
    FROM reports SEMI JOIN repeated_steps USING (step_key)
),

sends AS (
    SELECT *, dense_rank() OVER (PARTITION BY step_key, source, kind, role ORDER BY tick, twin) AS send
    FROM twins
),

-- Router lines beyond the calls that the agent made are retries of the last.
calls AS (
    SELECT
        row_hash,
        send,
        least(send, coalesce(max(send) FILTER (kind IN ('step', 'llm', 'env')) OVER (PARTITION BY step_key), 1)) AS nth
    FROM sends
    QUALIFY row_number() OVER (PARTITION BY row_hash ORDER BY send) = 1
),

-- The least precedence wins: by source, then by send, then by hash, so that file order never matters.
ranked AS (
    SELECT
        reports.*,
        coalesce(nth, 1) AS nth,
        coalesce(send, 1) AS send,
        CASE WHEN source = 'app_stats' THEN 1 WHEN source = 'steps' THEN 2 WHEN source = 'csv' THEN 5
            WHEN kind = 'totals' THEN 4 ELSE 3 END * (1::BIGINT << 56) + CAST(row_hash >> 32 AS BIGINT) AS by_source,
        by_source + (coalesce(send, 1) << 32) AS precedence,
        by_source - (coalesce(send, 1) << 32) AS last_send_first
    FROM reports LEFT JOIN calls USING (row_hash)
)

SELECT
    step_key,
    nth,
    min(precedence) AS agent_hash,
    coalesce(min(match_key), step_key) AS match_key,
    coalesce(min(raw_id) FILTER (source = 'steps'), step_key) AS request_id,
    min(app_id) AS app_id,
    min(step) AS step,
    min(app_order) AS app_order,
    arg_min(file, precedence) AS agent_file,
    arg_min(address, last_send_first) FILTER (role IS DISTINCT FROM 'p') AS address,
    arg_min(address, last_send_first) FILTER (role = 'p') AS prefill_address,
    arg_min(address, last_send_first) FILTER (role = 'd') AS decode_address,
    arg_min(vllm_start_tick, precedence) AS vllm_start_tick,
    arg_min(route_tick, precedence) FILTER (role IS DISTINCT FROM 'd') AS route_tick,
    arg_min(vllm_end_tick, precedence) AS vllm_end_tick,
    arg_min(env_start_tick, precedence) AS env_start_tick,
    arg_min(env_end_tick, precedence) AS env_end_tick,
    arg_min(end_time, last_send_first) FILTER (role IS DISTINCT FROM 'p') AS router_end_tick,
    arg_min(prompt_len, precedence) AS prompt_len,
    arg_min(output_len, precedence) AS output_len,
    min(agent_prompt_len) AS agent_prompt_len,
    arg_min(llm_s, precedence) AS llm_s,
    arg_min(env_s, precedence) AS env_s,
    max(logged_tick) FILTER (kind = 'totals') AS totals_tick,
    arg_min(terminal_reason, precedence) AS terminal_reason,
    min(row_hash) FILTER (source = 'steps') AS steps_hash,
    min(row_hash) FILTER (source = 'csv') AS csv_hash,
    bool_or(source = 'app_stats' AND address IS NULL AND route_tick IS NULL) AS bypassed_router,
    max(send) > nth AS was_rerouted,
    count(*) AS records,
    false AS is_estimated
FROM ranked
GROUP BY step_key, nth
