-- One row per trajectory and passage that has it, with the passage that decides its iteration: its owner.
-- Ids may be used again, so an id's appearances are split into uses, and each use has one owner.
-- Reads: stated_groups, passages
WITH appearances AS (
    SELECT
        passage_no, app_key,
        min(first_tick) AS first_tick,
        max(last_tick) AS last_tick,
        bool_or(has_first_step) AS has_first_step,
        bool_or(has_totals) AS has_totals
    FROM stated_groups JOIN passages USING (passage_key)
    WHERE stated_groups.iteration IS NOT NULL
    GROUP BY ALL
),

repeated_ids AS (
    SELECT app_key FROM appearances GROUP BY app_key HAVING count(*) > 1
),

fresh_starts AS (
    SELECT
        *,
        (has_first_step OR lag(has_totals) OVER by_time)
        AND first_tick > max(last_tick) OVER (by_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS starts_afresh
    FROM appearances SEMI JOIN repeated_ids USING (app_key)
    WINDOW by_time AS (PARTITION BY app_key ORDER BY first_tick, passage_no)
),

uses AS (
    SELECT *, count(*) FILTER (starts_afresh) OVER (PARTITION BY app_key ORDER BY first_tick, passage_no) AS use_no
    FROM fresh_starts
)

SELECT passage_no, app_key, first_tick, last_tick, passage_no AS owner_no
FROM appearances ANTI JOIN repeated_ids USING (app_key)

UNION ALL

-- The best source owns it, and within that the passage that has the trajectory's end.
SELECT passage_no, app_key, first_tick, last_tick, first_value(passage_no) OVER (
    PARTITION BY app_key, use_no
    ORDER BY precedence, last_tick DESC NULLS LAST, if(iteration_from = 'markers', -passage_no, passage_no)
)
FROM uses JOIN passages USING (passage_no)
