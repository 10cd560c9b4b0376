-- One row per request that the agent's side knows, with what pairing it needs.
-- Reads: records
SELECT
    key_no, app_id, step, opaque_id, nth,
    within_iteration(key_no, coalesce(min(match_key), step_id(app_id, step))) AS match_key,
    coalesce(min(route_tick), min(vllm_start_tick)) AS start_tick,
    coalesce(max(vllm_end_tick), max(end_time)) AS end_tick,
    min(row_hash) AS agent_hash
FROM records
WHERE key_no IN $key_nos AND kind != 'engine' AND is_request(kind)
GROUP BY key_no, app_id, step, opaque_id, nth
