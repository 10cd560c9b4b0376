-- One row per trajectory, the last to end first: the tracks of the timeline.
SELECT app_id AS id, end_s, steps, output_tokens, terminal_reason
FROM trajectories
WHERE end_s IS NOT NULL
ORDER BY end_s DESC, app_id
