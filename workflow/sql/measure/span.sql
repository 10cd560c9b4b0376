-- One row: the iteration's limits, and the figures that later steps measure each request against.
-- A record of no trajectory, such as one of a validation pass, sets the limits only if all are such.
SELECT
    count(app_id) > 0 AS has_trajectories,
    coalesce(min(if_known(app_id, start_us)), min(start_us)) AS first_us,
    coalesce(max(if_known(app_id, end_us)), max(end_us)) AS last_us,
    arg_max(app_id, end_us) AS critical_app_id,
    CAST(quantile_cont(env_end_us - env_start_us, 0.95) AS BIGINT) AS env_p95_us,
    max(output_len) AS longest_reply,
    -- Every request waits a moment for the next batch step, which is no queue.
    sum(CASE WHEN schedule_us - add_us > 0.1 * (finish_us - add_us) THEN schedule_us - add_us END)
        > 0.002 * sum(finish_us - add_us) AS has_queues
FROM timeline
