-- One row per request known from any source, merged field by field.
-- The least precedence wins: by source, then by send, then by hash, so that file order never matters.
WITH ranked AS (
    SELECT
        *,
        kind = 'engine' AS is_engines,
        CASE WHEN kind = 'engine' THEN 0 WHEN source = 'app_stats' THEN 1 WHEN source = 'steps' THEN 2
            WHEN kind = 'totals' THEN 4 WHEN source = 'log' THEN 3 ELSE 5 END * (1::BIGINT << 56)
        + CAST(row_hash >> 32 AS BIGINT) AS by_source
    FROM records
    WHERE kind NOT IN ('never_sent', 'canceled', 'reward')
),

merged AS (
    SELECT
        app_id, step, nth,
        max(CASE WHEN source = 'steps' OR opaque_id IS NOT NULL AND NOT is_engines THEN raw_id END) AS own_id,
        max(CASE WHEN is_engines THEN raw_id END) AS original_request_key,
        max(CASE WHEN is_engines THEN file END) AS engine_file,
        arg_min(CASE WHEN NOT is_engines THEN file END, by_source) AS agent_file,
        arg_min(CASE WHEN role IS DISTINCT FROM 'p' AND address != '' THEN address END, by_source - (send << 32)) AS agent_address,
        arg_max(CASE WHEN role = 'p' THEN address END, send) AS prefill_address,
        arg_max(CASE WHEN role = 'd' THEN address END, send) AS decode_address,
        arg_min(vllm_start_tick, by_source) AS vllm_start_tick,
        arg_min(CASE WHEN role IS DISTINCT FROM 'd' THEN route_tick END, by_source + (send << 32)) AS route_tick,
        arg_min(vllm_end_tick, by_source) AS vllm_end_tick,
        arg_min(env_start_tick, by_source) AS env_start_tick,
        arg_min(env_end_tick, by_source) AS env_end_tick,
        arg_min(CASE WHEN role IS DISTINCT FROM 'p' THEN end_time END, by_source - (send << 32)) AS router_end_tick,
        arg_min(prompt_len, by_source) AS prompt_len,
        arg_min(output_len, by_source) AS output_len,
        max(CASE WHEN source = 'csv' THEN route_tick END) AS start_time,
        max(CASE WHEN source = 'csv' THEN end_time END) AS end_time,
        max(CASE WHEN kind = 'totals' THEN logged_tick END) AS totals_tick,
        min(router_status) AS router_status,
        -- One source alone gives each of these.
        max(COLUMNS([
            'add_tick', 'schedule_tick', 'prefill_done_tick', 'finish_tick', 'decode_add_tick', 'llm_s', 'env_s',
            'engine_name', 'prefill_engine_name', 'app_order', 'agent_prompt_len', 'terminal_reason', 'tool', 'error',
            'prompt_group', 'timing_source', 'base_address', 'duration_seconds', 'duration_ms', 'start_timestamp',
            'has_end_event', 'total_events', 'is_disaggregated', 'is_paired_by_time', 'is_surplus', 'was_retried',
            'has_samples', 'is_in_several_files', 'decode_resume_tick'
        ])),
        bool_or(source = 'csv') AS is_in_csv,
        -- With the router bypassed, the trainer's route tick means nothing.
        bool_or(source = 'app_stats' AND address = '') AS bypassed_router,
        CAST(sum(records) AS BIGINT) AS records,
        min(row_hash) AS request_hash
    FROM ranked
    GROUP BY app_id, step, opaque_id, nth
)

SELECT
    * EXCLUDE (own_id, prefill_address, prefill_engine_name, bypassed_router, is_paired_by_time) REPLACE (
        CASE WHEN bypassed_router IS NOT true THEN route_tick END AS route_tick,
        CASE WHEN engine_file IS NOT NULL THEN 'engine'
            WHEN coalesce(add_tick, schedule_tick, prefill_done_tick, finish_tick) IS NOT NULL
            THEN coalesce(timing_source, 'engine') END AS timing_source,
        coalesce(is_disaggregated, false) AS is_disaggregated
    ),
    coalesce(own_id, step_id(app_id, step), original_request_key) AS request_id,
    coalesce(agent_address, engine_name, prefill_address) AS address,
    coalesce(decode_address, CASE WHEN is_disaggregated IS NOT true THEN agent_address END, engine_name) AS engine,
    coalesce(prefill_address, prefill_engine_name) AS prefill_engine,
    engine_file IS NOT NULL AND agent_file IS NOT NULL AND is_paired_by_time IS NOT true AS is_certain_pair,
    -- Later steps may set these.
    false AS is_estimated,
    0::DOUBLE AS clock_offset_s,
    0::DOUBLE AS prefill_offset_s
FROM merged
