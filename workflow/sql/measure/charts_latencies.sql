-- One row per request: the metrics whose distributions the report draws.
SELECT ttft_ms, tpot_ms, e2e_ms, queue_ms, llm_ms, env_ms FROM measured
