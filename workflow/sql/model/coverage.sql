-- One row: how much of the iteration the served requests show. A validation pass after its end is no part of it.
-- Reads: requests, served
SELECT
    count(prefill_done_tick) AS engine_timed,
    count(if(prefill_engine != engine, 1, NULL)) AS disaggregated,
    count(env_ms) AS tool_calls,
    count(DISTINCT engine) FILTER (llm_ms IS NOT NULL AND engine NOT IN (SELECT engine FROM served)) AS unserved_engines,
    coalesce(ratio((SELECT stable_sum(reply_s - call_s) FROM served), stable_sum(coalesce(llm_ms, e2e_ms)) / 1000), 0) AS served_share
FROM requests
WHERE (app_id IS NULL AND add_tick - $start_tick > $duration_s) IS NOT true
