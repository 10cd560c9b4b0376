-- One row per record that its name does not place, with the iteration whose time span holds it, if any.
-- The records of one request stay together, at the time of the first. So does a trajectory of a log.
WITH timed AS (
    SELECT
        part, row_in_part, file, row_hash,
        CASE WHEN source = 'log' THEN visit_first_tick
            ELSE min(tick) OVER (PARTITION BY name, step ORDER BY tick RANGE 60 PRECEDING) END AS from_tick,
        CASE WHEN source = 'log' THEN visit_last_tick ELSE from_tick END AS to_tick
    FROM outsiders
    WHERE key IS NULL
),

-- An iteration may have begun in a rotated log that has no marker.
time_spans AS (
    SELECT key, min(first_tick) AS first_tick, max(last_tick) AS last_tick
    FROM (
        SELECT key, first_tick, last_tick FROM anchors
        UNION ALL
        SELECT key, visit_first_tick, visit_last_tick FROM outsiders WHERE source = 'log' AND key IS NOT NULL
    )
    GROUP BY key
),

within_spans AS (
    SELECT part, row_in_part, arg_max(key, (first_tick, key)) AS key
    FROM timed JOIN time_spans ON to_tick >= first_tick AND from_tick <= last_tick
    GROUP BY ALL
)

SELECT part, row_in_part, file, row_hash, coalesce(key, $unplaced) AS key
FROM timed LEFT JOIN within_spans USING (part, row_in_part)
