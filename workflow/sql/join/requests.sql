-- One row per request: the published table.
SELECT
    CAST($iteration AS BIGINT) AS iteration,
    CAST($attempt AS BIGINT) AS attempt,
    app_id, step, prompt_group, request_id, address, engine, prefill_engine, status,
    vllm_start_tick, route_tick, add_tick, schedule_tick, prefill_done_tick, finish_tick,
    vllm_end_tick, env_start_tick, env_end_tick,
    prompt_len, output_len, total_tokens,
    queue_ms, prefill_ms, ttft_ms, decode_ms, tpot_ms, e2e_ms, llm_ms, env_ms,
    tpot_seconds, tpot_category, tokens_per_second, prompt_processing_speed, output_speed_tps,
    time_diff_ms, time_diff_percent,
    start_time, end_time, duration_seconds, duration_ms, router_status,
    base_address, start_timestamp, has_end_event, total_events,
    terminal_reason, tool, error, is_estimated, timing_source, clock_offset_s,
    original_request_key,
    split_part(engine_file, '/', -1) AS file_source
FROM measured
