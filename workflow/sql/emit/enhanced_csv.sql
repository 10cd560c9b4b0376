-- One row per request: the legacy analyser's 24 columns in its order, then ours.
SELECT
    as_cell(request_id) AS request_id,
    as_cell(app_id) AS app_id,
    as_cell(address) AS address,
    start_time, end_time, duration_seconds, duration_ms,
    add_tick, schedule_tick, prefill_done_tick, finish_tick, prompt_len, output_len, total_tokens,
    tpot_seconds, tpot_ms, tpot_category,
    queue_ms AS add_to_schedule_ms,
    prefill_ms AS schedule_to_prefill_ms,
    decode_ms AS prefill_to_finish_ms,
    e2e_ms AS total_execution_ms,
    tokens_per_second,
    as_cell(original_request_key) AS original_request_key,
    as_cell(file_source) AS file_source,
    iteration, attempt, step, status, ttft_ms, llm_ms, env_ms
FROM read_parquet($requests)
