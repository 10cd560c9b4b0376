-- One row per iteration marker, in the order of its log.
SELECT file, position, kind, iteration, logged_tick, rollout_s, train_step_s
FROM records
WHERE source = 'log' AND kind IN ('begin_marker', 'end_marker', 'step_marker') AND iteration IS NOT NULL
ORDER BY file, position
