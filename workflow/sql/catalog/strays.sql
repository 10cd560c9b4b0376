-- One row per record that is near no anchor, with its iteration.
WITH far AS MATERIALIZED (
    FROM followers WHERE NOT is_near
),

-- A step seen both near its anchor and far from it shows that the name was used again, as by a
-- validation pass. Otherwise the name decides, however wrong the clock is.
used_again AS (
    SELECT DISTINCT name
    FROM followers SEMI JOIN (FROM far WHERE key IS NOT NULL AND NOT is_reused) USING (name, step, source)
    WHERE is_near
),

-- The records of one request stay together, at the time of the first.
judged AS (
    SELECT
        part, row_in_part, file, row_hash,
        CASE WHEN NOT is_reused AND name NOT IN (FROM used_again) THEN key END AS key,
        min(tick) OVER (PARTITION BY name, step ORDER BY tick RANGE 60 PRECEDING) AS tick
    FROM far
),

time_spans AS (
    SELECT key, min(first_tick) AS first_tick, max(last_tick) AS last_tick FROM anchors GROUP BY key
),

within_spans AS (
    SELECT part, row_in_part, arg_max(time_spans.key, (first_tick, time_spans.key)) AS key
    FROM judged JOIN time_spans ON tick BETWEEN first_tick AND last_tick
    WHERE judged.key IS NULL
    GROUP BY ALL
)

SELECT part, row_in_part, file, row_hash, coalesce(judged.key, within_spans.key, $unplaced) AS key
FROM judged LEFT JOIN within_spans USING (part, row_in_part)
