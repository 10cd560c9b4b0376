-- One row per record that states no iteration, with the nearest anchor of its name, if any.
-- is_within allows for what is logged or received just after the anchor's last tick.
WITH named AS NOT MATERIALIZED (
    SELECT
        part, row_in_part, source, file, row_hash, tick, last_tick, step, is_first_call, is_unfinished,
        coalesce(sent_key, app_id, match_key) AS name
    FROM stated LEFT JOIN engine_aliases USING (raw_id)
    WHERE iteration IS NULL
),

names AS (
    SELECT DISTINCT ON (name) name, key, first_tick, last_tick, nearest_from_tick IS NOT NULL AS is_reused FROM anchors
),

anchored AS (
    SELECT named.*, key, first_tick AS anchor_first_tick, names.last_tick AS anchor_last_tick, false AS is_reused
    FROM named LEFT JOIN names USING (name)
    WHERE is_reused IS NOT true
    UNION ALL
    SELECT reused.*, key, first_tick, use.last_tick, true
    FROM (FROM named SEMI JOIN (FROM names WHERE is_reused) USING (name)) AS reused
    ASOF LEFT JOIN (FROM anchors WHERE nearest_from_tick IS NOT NULL) AS use
        ON use.name = reused.name AND reused.tick >= use.nearest_from_tick
)

SELECT *, key IS NOT NULL AND coalesce(tick BETWEEN anchor_first_tick AND anchor_last_tick + 0.25, true) AS is_within
FROM anchored
