-- One row per engine of the iteration.
WITH levels AS (
    SELECT *, lead(at_us) OVER (PARTITION BY engine ORDER BY at_us) - at_us AS lasts_us FROM engine_load
)

SELECT
    CAST($iteration AS BIGINT) AS iteration,
    CAST($attempt AS BIGINT) AS attempt,
    engine AS address,
    coalesce(sum(lasts_us) FILTER (running > 0), 0) / 1e6 AS busy_s,
    coalesce(sum(lasts_us * running), 0) / 1e6 AS running_request_s
FROM levels
GROUP BY engine
ORDER BY engine
