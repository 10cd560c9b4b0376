-- One row per record that falls outside its anchor's time, with the anchor's iteration if it belongs there.
-- Either a clock is off, or the name was used again, as by a validation pass. So a source's records of a
-- name are split into visits, each from a first call on, and the visit that fits the anchor best is its own.
WITH outside AS MATERIALIZED (
    -- With no anchor, as behind a proxy, only a log's visits matter.
    SELECT part, row_in_part, source, file, row_hash, name, step, tick, key, key IS NOT NULL OR source = 'log' AS needs_visits
    FROM followers
    WHERE NOT is_within
),

doubted AS (
    SELECT DISTINCT name, key, source FROM outside WHERE needs_visits
),

kin AS (
    SELECT followers.*
    FROM followers SEMI JOIN doubted
        ON followers.name IS NOT DISTINCT FROM doubted.name
        AND followers.key IS NOT DISTINCT FROM doubted.key
        AND followers.source = doubted.source
),

fresh_starts AS (
    SELECT
        *,
        is_first_call
        AND tick > max(last_tick) OVER (by_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        -- A retry need not say that it is one.
        AND NOT (lag(is_first_call AND is_unfinished) OVER by_time AND tick < lag(last_tick) OVER by_time + 10)
            AS starts_afresh
    FROM kin
    WINDOW by_time AS (PARTITION BY name, key, source ORDER BY tick, row_hash)
),

numbered AS (
    SELECT *, count(*) FILTER (starts_afresh) OVER (PARTITION BY name, key, source ORDER BY tick) AS visit
    FROM fresh_starts
),

-- A negative overlap is a distance.
visits AS (
    SELECT
        *,
        min(tick) OVER same_visit AS visit_first_tick,
        max(last_tick) OVER same_visit AS visit_last_tick,
        bool_or(is_first_call) OVER same_visit AS has_first_call,
        least(visit_last_tick, anchor_last_tick) - greatest(visit_first_tick, anchor_first_tick) AS overlap_s
    FROM numbered
    WINDOW same_visit AS (PARTITION BY name, key, source, visit)
),

compared AS (
    SELECT
        *,
        max(overlap_s) OVER (PARTITION BY name, key, source) AS best_overlap_s,
        -- On an engine whose clock is behind, a later step seems to come before the first.
        NOT has_first_call AND (overlap_s >= -10 OR NOT is_reused)
        AND max(visit) OVER (PARTITION BY name, key, source, step) = visit AS only_seems_earlier
    FROM visits
)

-- Up to 10 s away, clock skew explains a visit. Beyond, a name that one iteration alone uses still decides.
SELECT
    part, row_in_part, source, file, row_hash, name, step, tick, visit_first_tick, visit_last_tick,
    CASE WHEN best_overlap_s < -10 THEN CASE WHEN NOT is_reused THEN key END
        WHEN overlap_s = best_overlap_s OR only_seems_earlier THEN key
        WHEN 2 * overlap_s >= visit_last_tick - visit_first_tick THEN key
    END AS key
FROM compared
WHERE NOT is_within

UNION ALL BY NAME

SELECT * EXCLUDE (needs_visits) FROM outside WHERE NOT needs_visits
