-- One row per request, in its final order. Every per-request metric is defined here.
WITH clocked AS (
    SELECT
        joined.*,
        coalesce(decoder.offset_s, 0) AS clock_offset_s,
        CASE WHEN is_disaggregated THEN coalesce(prefiller.offset_s, 0) ELSE clock_offset_s END AS prefill_offset_s,
        -- The finish on the clock of the engine that gave the first token.
        finish_tick - (clock_offset_s - prefill_offset_s) AS local_finish_tick,
        coalesce(schedule_tick > prefill_done_tick, false) AS was_preempted
    FROM joined
    LEFT JOIN clock_offsets AS decoder ON decoder.engine = joined.engine
    LEFT JOIN clock_offsets AS prefiller ON prefiller.engine = joined.prefill_engine
),

durations AS (
    SELECT
        *,
        CASE WHEN NOT was_preempted THEN elapsed_s(add_tick, schedule_tick) END AS queue_s,
        CASE WHEN NOT was_preempted THEN elapsed_s(schedule_tick, prefill_done_tick) END AS prefill_s,
        elapsed_s(add_tick, prefill_done_tick) AS ttft_s,
        elapsed_s(add_tick, local_finish_tick) AS e2e_s,
        CASE WHEN output_len = 1 AND prefill_done_tick + finish_tick IS NOT NULL THEN 0
            ELSE elapsed_s(prefill_done_tick, local_finish_tick) END AS decode_s,
        ratio(decode_s, output_len - 1) AS tpot_seconds,
        -- Without a row of the CSV, its columns come from the other sources.
        CASE WHEN csv_hash IS NULL THEN route_tick ELSE start_time END AS router_start,
        CASE WHEN csv_hash IS NOT NULL THEN end_time
            WHEN route_tick IS NOT NULL THEN coalesce(router_end_tick, vllm_end_tick) END AS router_end,
        CASE WHEN csv_hash IS NULL THEN elapsed_s(router_start, router_end) ELSE duration_seconds END AS router_s,
        CASE WHEN csv_hash IS NULL THEN router_s * 1000 ELSE duration_ms END AS router_ms
    FROM clocked
)

SELECT
    * EXCLUDE (queue_s, prefill_s, ttft_s, e2e_s, decode_s, router_start, router_end, router_s, router_ms)
    REPLACE (
        coalesce(prompt_group, CASE WHEN regexp_matches(app_id, '^\d{1,7}-.') THEN split_part(app_id, '-', 1) END)
            AS prompt_group,
        router_start AS start_time,
        router_end AS end_time,
        router_s AS duration_seconds,
        router_ms AS duration_ms,
        CASE WHEN csv_hash IS NOT NULL THEN router_status WHEN router_end IS NOT NULL THEN 'completed'
            WHEN router_start IS NOT NULL THEN 'incomplete' END AS router_status
    ),
    CASE WHEN timing_source IS NULL THEN 'no_engine_record' WHEN finish_tick IS NULL THEN 'unfinished'
        WHEN was_preempted THEN 'preempted' ELSE 'ok' END AS status,
    queue_s * 1000 AS queue_ms,
    prefill_s * 1000 AS prefill_ms,
    ttft_s * 1000 AS ttft_ms,
    decode_s * 1000 AS decode_ms,
    tpot_seconds * 1000 AS tpot_ms,
    e2e_s * 1000 AS e2e_ms,
    elapsed_s(vllm_start_tick, vllm_end_tick) * 1000 AS llm_ms,
    elapsed_s(env_start_tick, env_end_tick) * 1000 AS env_ms,
    prompt_len + output_len AS total_tokens,
    CASE WHEN tpot_ms IS NULL THEN 'unknown' WHEN tpot_ms < 10 THEN 'excellent' WHEN tpot_ms < 50 THEN 'good'
        WHEN tpot_ms < 100 THEN 'fair' ELSE 'poor' END AS tpot_category,
    ratio(output_len, e2e_s) AS tokens_per_second,
    ratio(prompt_len, ttft_s) AS prompt_processing_speed,
    ratio(1000, tpot_ms) AS output_speed_tps,
    router_ms - e2e_ms AS time_diff_ms,
    ratio(time_diff_ms, router_ms) * 100 AS time_diff_percent
FROM durations
ORDER BY app_id, step, coalesce(vllm_start_tick, route_tick, add_tick), request_id, request_hash
