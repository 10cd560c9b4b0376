-- One row per trajectory and passage that has it, with the passage that decides its iteration: its owner.
-- Ids may be used again, so an id's appearances are split into uses, and each use has one owner.
-- Reads: stated_groups, passages
WITH appearances AS (
    SELECT
        passage_no, app_key, precedence, iteration_from = 'file' AS is_of_whole_file,
        min(first_tick) AS first_tick,
        max(last_tick) AS last_tick,
        bool_or(has_first_step) AS has_first_step,
        bool_or(has_totals) AS has_totals,
        min(first_step) AS first_step,
        max(last_step) AS last_step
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
        first_tick - max(last_tick) OVER (by_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS pause_s,
        -- A file that is written in mid-step shares that one step with the next file.
        is_of_whole_file AND first_step < lag(last_step) OVER same_source + if(pause_s > 60, 1, 0) AS repeats_a_step,
        pause_s > 0 AND (has_first_step OR lag(has_totals) OVER by_time OR repeats_a_step) AS starts_afresh
    FROM appearances SEMI JOIN repeated_ids USING (app_key)
    WINDOW
        by_time AS (PARTITION BY app_key ORDER BY first_tick, passage_no),
        same_source AS (PARTITION BY app_key, precedence ORDER BY first_tick, passage_no)
),

uses AS (
    SELECT *, count(*) FILTER (starts_afresh) OVER (PARTITION BY app_key ORDER BY first_tick, passage_no) AS use_no
    FROM fresh_starts
),

-- A record that states its iteration yields only to a better source.
ranked AS (
    SELECT uses.*, iteration_from, CASE WHEN iteration_from = 'record' THEN iteration END AS own_iteration,
        uses.precedence = min(uses.precedence) OVER (PARTITION BY app_key, use_no) AS is_of_best_source
    FROM uses JOIN passages USING (passage_no)
)

SELECT passage_no, app_key, first_tick, last_tick, passage_no AS owner_no
FROM appearances ANTI JOIN repeated_ids USING (app_key)

UNION ALL

-- The best source owns it, and within that the passage that has the trajectory's end.
SELECT passage_no, app_key, first_tick, last_tick,
    if(is_of_best_source, first_value(passage_no) OVER own_iteration, first_value(passage_no) OVER whole_use)
FROM (SELECT *, if(iteration_from = 'markers', -passage_no, passage_no) AS tie_break FROM ranked)
WINDOW
    whole_use AS (PARTITION BY app_key, use_no ORDER BY precedence, last_tick DESC NULLS LAST, tie_break),
    own_iteration AS (PARTITION BY app_key, use_no, own_iteration ORDER BY precedence, last_tick DESC NULLS LAST, tie_break)
