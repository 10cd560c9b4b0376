-- One row per iteration, in the order in which they ran: its metrics, and what the log's markers say of it.
-- Reads: iteration_metrics
WITH marked AS (
    SELECT
        unnest(CAST($keys AS VARCHAR[])) AS key,
        unnest(CAST($rollout_s AS DOUBLE[])) AS rollout_s,
        unnest(CAST($train_step_s AS DOUBLE[])) AS train_step_s
),

keyed AS (
    SELECT
        *,
        iteration || CASE WHEN attempt > 1 THEN '_attempt_' || attempt ELSE '' END AS key,
        seconds(first_us) AS start_tick,
        seconds(duration_us) AS duration_s,
        seconds(env_p95_us) AS env_p95_s,
        row_number() OVER (ORDER BY first_us, iteration, attempt) AS position,
        coalesce(list_sum(map_values(terminal_reasons)), 0) / greatest(1, trajectories) AS ended_share,
        mean_end_s - mean_before_start_s AS mean_trajectory_s
    FROM iteration_metrics
),

-- Only an iteration that no next one follows can have been cut short: the last, or the last before a restart.
followed AS (
    SELECT
        *,
        coalesce(lead(iteration) OVER in_order > iteration, false) AS is_followed,
        median(requests) OVER just_before AS usual_requests,
        min(ended_share) OVER just_before AS usual_ended_share,
        count(rollout_s) OVER just_before > 0 AS is_usually_marked
    FROM keyed LEFT JOIN marked USING (key)
    WINDOW in_order AS (ORDER BY position), just_before AS (ORDER BY position ROWS BETWEEN 5 PRECEDING AND 1 PRECEDING)
)

SELECT
    *,
    coalesce(
        NOT is_followed AND rollout_s IS NULL
            AND (is_usually_marked OR usual_ended_share > 0.95 AND ended_share < 0.9 OR requests < 0.6 * usual_requests),
        false
    ) AS seems_unfinished,
    -- Trajectories that start all through the iteration are no single batch, and do not wait for each other.
    coalesce(mean_before_start_s > 0.2 * duration_s, false) AS is_staggered,
    1 - ratio(first_90_percent_s, duration_s) AS tail_share,
    1 - ratio(mean_end_s, duration_s) AS waiting_share
FROM followed
ORDER BY position
