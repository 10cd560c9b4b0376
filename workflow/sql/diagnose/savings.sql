-- One row per iteration: by change, its duration by subtraction, the seconds saved, and how those were priced.
-- A change that the input can't judge gives NULL.
-- Reads: priced, rollouts
SELECT
    key,
    map(list(change) FILTER (change IS NOT NULL), list(subtracted_s) FILTER (change IS NOT NULL)) AS what_if_s,
    map(list(change) FILTER (change IS NOT NULL), list(priced.saved_s) FILTER (change IS NOT NULL)) AS saved_s,
    map(list(change) FILTER (change IS NOT NULL), list(priced.method) FILTER (change IS NOT NULL)) AS method
FROM rollouts LEFT JOIN (FROM priced WHERE subject IS NULL) AS priced USING (key)
GROUP BY key
