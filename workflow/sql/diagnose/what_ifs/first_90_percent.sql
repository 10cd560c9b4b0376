-- One row per iteration: it stops when 90% of its trajectories have ended.
-- Reads: rollouts
SELECT key, 'first_90_percent' AS change, NULL AS subject, 'subtraction' AS method, first_90_percent_s AS duration_s
FROM rollouts
WHERE NOT holds_several_rollouts
