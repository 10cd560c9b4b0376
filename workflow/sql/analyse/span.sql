-- One row: the iteration's limits, and the figures that later steps measure each request against.
-- A record of no trajectory, such as one of a validation pass, sets the limits only if all are such.
WITH limits AS (
    SELECT
        count(app_id) > 0 AS has_trajectories,
        coalesce(min(CASE WHEN app_id IS NOT NULL THEN start_us END), min(start_us)) AS first_us,
        coalesce(max(CASE WHEN app_id IS NOT NULL THEN end_us END), max(end_us)) AS last_us,
        CAST(quantile_cont(env_end_us - env_start_us, 0.95) AS BIGINT) AS env_p95_us,
        max(output_len) AS longest_reply,
        coalesce(sum(schedule_us - add_us) > 0.02 * sum(finish_us - add_us), false) AS has_queues
    FROM timeline
)

SELECT *, (SELECT min(app_id) FROM timeline WHERE end_us = (SELECT last_us FROM limits)) AS critical_app_id
FROM limits
