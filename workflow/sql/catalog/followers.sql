-- One row per record that states no iteration, with the nearest anchor of its name, if any.
-- is_near allows for 10 s of clock skew.
WITH named AS NOT MATERIALIZED (
    SELECT
        part, row_in_part, source, file, row_hash, tick, step,
        coalesce(sent_key, app_id, match_key) AS name
    FROM stated LEFT JOIN engine_aliases USING (raw_id)
    WHERE iteration IS NULL
),

names AS (
    SELECT DISTINCT ON (name) name, key, first_tick, last_tick, nearest_from_tick IS NOT NULL AS is_reused FROM anchors
),

anchored AS (
    SELECT named.*, key, first_tick, last_tick, false AS is_reused
    FROM named LEFT JOIN names USING (name)
    WHERE is_reused IS NOT true
    UNION ALL
    SELECT reused.*, key, first_tick, last_tick, true
    FROM (FROM named SEMI JOIN (FROM names WHERE is_reused) USING (name)) AS reused
    ASOF LEFT JOIN (FROM anchors WHERE nearest_from_tick IS NOT NULL) AS use
        ON use.name = reused.name AND reused.tick >= use.nearest_from_tick
)

SELECT
    * EXCLUDE (first_tick, last_tick),
    key IS NOT NULL AND coalesce(tick BETWEEN first_tick - 10 AND last_tick + 10, true) AS is_near
FROM anchored
