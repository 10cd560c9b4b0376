-- One row per request that the agent's side knows, with what pairing it needs.
SELECT
    app_id, step, opaque_id, nth,
    coalesce(min(match_key), step_id(app_id, step)) AS match_key,
    coalesce(min(route_tick), min(vllm_start_tick)) AS start_tick,
    coalesce(max(vllm_end_tick), max(end_time)) AS end_tick,
    min(row_hash) AS agent_hash
FROM records
WHERE kind NOT IN ('engine', 'never_sent', 'canceled', 'reward')
GROUP BY app_id, step, opaque_id, nth
