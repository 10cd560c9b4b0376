-- One row per doubted record, with the iteration of its name's nearest use if it belongs there.
-- A record lies outside that use if a clock is off, or if the name was used again, as by a validation pass. So a
-- source's records of a name are split into visits, each from a first call on, and the best fit belongs to the use.
-- Reads: nearest_uses
WITH matched AS MATERIALIZED (
    -- Where the name has no use, as behind a proxy, only a log's visits matter.
    SELECT *, iteration_no IS NOT NULL OR is_logged AS needs_visits FROM nearest_uses
),

fresh_starts AS (
    SELECT
        *,
        is_first_call
        AND first_tick > max(last_tick) OVER (by_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        -- A retry need not say that it is one.
        AND NOT (lag(is_first_call AND is_unfinished) OVER by_time AND first_tick < lag(last_tick) OVER by_time + 10)
            AS starts_afresh
    FROM matched
    WHERE needs_visits
    WINDOW by_time AS (PARTITION BY name, iteration_no, source ORDER BY first_tick, row_hash)
),

numbered AS (
    SELECT *, count(*) FILTER (starts_afresh) OVER (PARTITION BY name, iteration_no, source ORDER BY first_tick) AS visit
    FROM fresh_starts
),

-- A negative overlap is a distance.
visits AS (
    SELECT
        *,
        min(first_tick) OVER same_visit AS visit_first_tick,
        max(last_tick) OVER same_visit AS visit_last_tick,
        bool_or(is_first_call) OVER same_visit AS has_first_call,
        least(visit_last_tick, use_last_tick) - greatest(visit_first_tick, use_first_tick) AS overlap_s
    FROM numbered
    WINDOW same_visit AS (PARTITION BY name, iteration_no, source, visit)
),

compared AS (
    SELECT
        *,
        max(overlap_s) OVER (PARTITION BY name, iteration_no, source) AS best_overlap_s,
        -- On an engine whose clock is behind, a later step seems to come before the first.
        NOT has_first_call AND (overlap_s >= -10 OR NOT is_reused)
        AND max(visit) OVER (PARTITION BY name, iteration_no, source, step) = visit AS only_seems_earlier
    FROM visits
)

-- Up to 10 s away, clock skew explains a visit. Beyond, a name that one iteration alone uses still decides.
SELECT
    part, first_row, file_key, digest, name, step, first_tick, is_logged, is_within, visit_first_tick, visit_last_tick,
    CASE WHEN is_within THEN iteration_no
        WHEN best_overlap_s < -10 THEN CASE WHEN NOT is_reused THEN iteration_no END
        WHEN overlap_s = best_overlap_s OR only_seems_earlier THEN iteration_no
        WHEN 2 * overlap_s >= visit_last_tick - visit_first_tick THEN iteration_no
    END AS iteration_no
FROM compared

UNION ALL BY NAME

SELECT part, first_row, file_key, digest, name, step, first_tick, is_logged FROM matched WHERE NOT needs_visits
