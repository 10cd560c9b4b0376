-- One row per iteration. A mean is over the requests that have the value, and NULL if none has.
-- Reads: requests
SELECT
    iteration,
    attempt,
    count(*) AS requests,
    nullif(count(DISTINCT app_id), 0) AS trajectories,
    count(timing_source) AS with_engine_record,
    count(*) FILTER (timing_source = 'client') AS client_timed,
    count(*) FILTER (status = 'unfinished' OR error IS NOT NULL) AS unfinished,
    avg(prompt_len) AS prompt_tokens_per_request,
    avg(output_len) AS output_tokens_per_request,
    CAST(sum(output_len) AS BIGINT) AS output_tokens,
    favg(elapsed_s(vllm_start_tick, route_tick)) * 1000 AS router_wait_ms,  -- the stage engine_choice alone
    favg(queue_ms) AS queue_ms,
    favg(prefill_ms) AS prefill_ms,
    favg(ttft_ms) AS ttft_ms,
    favg(decode_ms) AS decode_ms,
    favg(e2e_ms) AS e2e_ms,
    favg(llm_ms) AS llm_ms,
    favg(env_ms) AS env_ms,
    ratio(fsum(prefill_ms) FILTER (prompt_len > 0), sum(prompt_len) FILTER (prefill_ms IS NOT NULL))
        AS prefill_ms_per_token,
    ratio(fsum(decode_ms) FILTER (tpot_ms IS NOT NULL), sum(output_len - 1) FILTER (tpot_ms IS NOT NULL))
        AS decode_ms_per_token,
    ratio(fsum(llm_ms) FILTER (output_len > 0), sum(output_len) FILTER (llm_ms IS NOT NULL)) AS llm_ms_per_token
FROM requests
GROUP BY iteration, attempt
ORDER BY iteration, attempt
