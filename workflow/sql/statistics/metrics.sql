-- One row per request: the metrics whose distributions the statistics give.
-- Reads: requests
SELECT ttft_ms, tpot_ms, e2e_ms, queue_ms, prefill_ms, decode_ms, llm_ms, env_ms, tokens_per_second
FROM requests
