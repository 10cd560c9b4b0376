-- One row per iteration: by change, its duration and the seconds saved. A change that the input can't judge gives NULL.
-- Reads: rollouts, what_ifs
SELECT
    key,
    map(list(change), list(what_ifs.duration_s)) AS what_if_s,
    map(list(change), list(rollouts.duration_s - what_ifs.duration_s)) AS saved_s
FROM what_ifs JOIN rollouts USING (key)
WHERE subject IS NULL
GROUP BY key
