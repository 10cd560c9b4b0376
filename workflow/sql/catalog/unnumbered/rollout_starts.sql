-- One row per rollout that a pause shows, with the length of that pause. The first has none.
-- A few requests, or later steps alone, only go on with the rollout before: its tools made the pause, if it was short.
-- Reads: leading_groups
WITH paused AS (
    SELECT *, first_tick - max(last_tick) OVER earlier AS pause_s
    FROM leading_groups
    WINDOW earlier AS (ORDER BY first_tick, part, first_row ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),

stretches AS (
    SELECT min(first_tick) AS from_tick, max(pause_s) AS pause_s, sum(row_count) AS records, min(first_step) AS first_step, stretch
    FROM (SELECT *, count(*) FILTER (pause_s >= $pause_s) OVER (ORDER BY first_tick) AS stretch FROM paused)
    GROUP BY stretch
)

SELECT from_tick, if(stretch = 0, 0, pause_s) AS pause_s
FROM stretches
WHERE stretch = 0 OR pause_s >= 3600 OR records >= 32 AND coalesce(first_step <= (SELECT min(first_step) FROM stretches), true)
