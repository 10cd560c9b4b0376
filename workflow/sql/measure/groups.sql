-- One row: the slowest prompt groups, and the relative standard errors of three of the iteration's means.
-- Samples of one prompt are alike, so the groups are the independent draws. Without any, the trajectories are.
WITH groups AS (
    SELECT
        min(prompt_group) AS prompt_group,
        avg(duration_s) AS mean_duration_s,
        avg(steps) AS mean_steps,
        avg(output_tokens) / avg(steps) AS reply_length,
        avg(env_s) / avg(steps) AS env_s
    FROM trajectories
    WHERE end_s IS NOT NULL AND steps > 0
    GROUP BY coalesce(trajectories.prompt_group, app_id)
)

SELECT
    arg_max({prompt_group: prompt_group, mean_duration_s: mean_duration_s}, if_known(prompt_group, mean_duration_s), 3)
        AS slowest_groups,
    ratio(stddev_samp(mean_steps), avg(mean_steps) * sqrt(count(*))) AS steps_error,
    ratio(stddev_samp(reply_length), avg(reply_length) * sqrt(count(*))) AS reply_length_error,
    ratio(stddev_samp(env_s), avg(env_s) * sqrt(count(*))) AS env_error
FROM groups
