-- One row per iteration, change and subject: the seconds saved by making the change to that engine or tool alone.
-- Reads: rollouts, what_ifs
SELECT key, change, subject, rollouts.duration_s - what_ifs.duration_s AS own_saved_s
FROM what_ifs JOIN rollouts USING (key)
WHERE subject IS NOT NULL
