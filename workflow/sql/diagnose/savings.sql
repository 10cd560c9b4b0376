-- One row per iteration: by change, its duration and the seconds saved. A change that the input can't judge gives NULL.
-- Reads: rollouts, what_ifs
SELECT
    key,
    map(list(change) FILTER (change IS NOT NULL), list(what_ifs.duration_s) FILTER (change IS NOT NULL)) AS what_if_s,
    map(list(change) FILTER (change IS NOT NULL), list(rollouts.duration_s - what_ifs.duration_s) FILTER (change IS NOT NULL))
        AS saved_s
FROM rollouts LEFT JOIN (FROM what_ifs WHERE subject IS NULL) AS what_ifs USING (key)
GROUP BY key
