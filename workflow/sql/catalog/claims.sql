-- One row per trajectory and episode that holds it. An episode is one file's account of one iteration.
-- Ids may be used again, so the claims on an id are split into visits, and each visit has one winner.
WITH held AS (
    SELECT
        source, file, iteration, episode, app_id,
        min(tick) AS first_tick,
        max(last_tick) AS last_tick,
        bool_or(step = 0 AND kind IN ('step', 'route', 'llm')) AS has_first_step,
        bool_or(kind = 'totals') AS has_totals
    FROM stated
    WHERE iteration IS NOT NULL AND source IN ('app_stats', 'steps', 'log')
    GROUP BY ALL
),

episodes AS (
    SELECT *, row_number() OVER (ORDER BY iteration, file, episode) AS episode_no
    FROM (SELECT DISTINCT file, iteration, episode FROM held)
),

numbered AS (
    FROM held JOIN episodes USING (file, iteration, episode)
),

contested_ids AS (
    SELECT app_id FROM held GROUP BY app_id HAVING count(*) > 1
),

fresh_starts AS (
    SELECT
        *,
        (has_first_step OR lag(has_totals) OVER by_time)
        AND first_tick > max(last_tick) OVER (by_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS starts_afresh
    FROM numbered SEMI JOIN contested_ids USING (app_id)
    WINDOW by_time AS (PARTITION BY app_id ORDER BY first_tick, episode_no)
),

visits AS (
    SELECT
        * EXCLUDE (starts_afresh),
        count(*) FILTER (starts_afresh) OVER (PARTITION BY app_id ORDER BY first_tick, episode_no) AS visit
    FROM fresh_starts
)

SELECT *, 0 AS visit, episode_no AS winner_no FROM numbered ANTI JOIN contested_ids USING (app_id)

UNION ALL BY NAME

-- The best source wins, and within it the episode that has the trajectory's end.
SELECT *, first_value(episode_no) OVER (
    PARTITION BY app_id, visit
    ORDER BY
        list_position(['app_stats', 'steps', 'log'], source),
        last_tick DESC NULLS LAST,
        CASE WHEN source = 'log' THEN -episode_no ELSE episode_no END
) AS winner_no
FROM visits
