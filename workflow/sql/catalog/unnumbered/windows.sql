-- One row per leading group, with its window: a rollout, or whole ten minutes of one that never pauses.
-- A trajectory lies in the window in which it began.
-- Reads: leading_groups, rollout_starts
WITH fresh_starts AS (
    SELECT
        *,
        app_key IS NULL OR coalesce(first_step <= min(first_step) OVER same_id AND first_tick > max(last_tick) OVER earlier, true)
            AS starts_afresh
    FROM leading_groups ASOF JOIN rollout_starts ON first_tick >= from_tick
    WINDOW
        same_id AS (PARTITION BY from_tick, app_key),
        earlier AS (same_id ORDER BY first_tick, part, first_row ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),

begun AS (
    SELECT
        part, first_row, row_count, from_tick,
        coalesce(max(first_tick) FILTER (starts_afresh) OVER so_far, min(first_tick) OVER so_far) AS begin_tick,
        floor((begin_tick - from_tick) / 600) AS period
    FROM fresh_starts
    WINDOW so_far AS (PARTITION BY from_tick, app_key ORDER BY first_tick)
),

periods AS (
    SELECT from_tick, period, (sum(sum(row_count)) OVER so_far - sum(row_count)) // $records AS in_rollout
    FROM begun
    GROUP BY from_tick, period
    WINDOW so_far AS (PARTITION BY from_tick ORDER BY period)
)

SELECT part, first_row, window_no
FROM begun
JOIN (SELECT *, dense_rank() OVER (ORDER BY from_tick, in_rollout) - 1 AS window_no FROM periods) USING (from_tick, period)
