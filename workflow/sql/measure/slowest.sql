-- One row per trajectory among the three that ended last, the critical one first.
SELECT
    app_id, end_s, steps, output_tokens,
    before_start_s, route_s, queue_s, prefill_s, decode_s, llm_unsplit_s, env_s, other_s
FROM trajectories
WHERE end_s IS NOT NULL
ORDER BY end_s DESC, is_critical DESC, app_id
LIMIT 3
