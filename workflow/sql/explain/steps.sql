-- One row per request of a trajectory, in order, with its time by phase. A phase is NULL where unknown.
WITH on_agent_clock AS (
    SELECT
        *,
        -- Under disaggregation the published offset is that of the engine that finished.
        coalesce(finish_tick - e2e_ms / 1000, add_tick) - clock_offset_s AS added_tick,
        coalesce(vllm_start_tick, route_tick) AS called_tick,
        not_before(coalesce(added_tick, route_tick), called_tick) AS routed_tick,
        coalesce(finish_tick - clock_offset_s, vllm_end_tick, end_time, env_start_tick) AS left_tick,
        elapsed_s(coalesce(routed_tick, called_tick), left_tick) AS llm_s
    FROM requests
    WHERE app_id = $app_id
)

SELECT
    step,
    coalesce(called_tick, added_tick) - CAST($start_tick AS DOUBLE) AS start_s,
    concat_ws(' > ', nullif(prefill_engine, engine), engine) AS engine,
    prompt_len,
    output_len,
    routed_tick - called_tick AS route_s,
    queue_ms / 1000 AS queue_s,
    prefill_ms / 1000 AS prefill_s,
    decode_ms / 1000 AS decode_s,
    CASE WHEN queue_s + prefill_s + decode_s IS NULL
        THEN not_before(llm_s - coalesce(queue_s, 0) - coalesce(prefill_s, 0) - coalesce(decode_s, 0), 0)
    END AS llm_unsplit_s,
    env_ms / 1000 AS env_s,
    tpot_ms, tool, status, error, is_estimated, timing_source
FROM on_agent_clock
ORDER BY step, start_s, request_id
