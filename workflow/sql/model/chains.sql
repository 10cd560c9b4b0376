-- One row per trajectory that has times, in the order in which they started.
-- Reads: served, trajectories
SELECT app_id, prompt_group, start_s, end_s, coalesce(env_s, 0) AS env_s
FROM trajectories LEFT JOIN (SELECT app_id, min(request) AS first_request FROM served GROUP BY app_id) USING (app_id)
WHERE end_s IS NOT NULL
ORDER BY start_s, first_request, app_id
