-- One row: all that the run-wide diagnosis needs to know of the iteration.
WITH ends AS (
    SELECT
        count(*) AS trajectories,
        count(end_s) AS timed_trajectories,
        CAST(sum(steps) AS BIGINT) AS steps,
        avg(end_s) AS mean_end_s,
        max(CASE WHEN NOT is_tail THEN end_s END) AS first_90_percent_s,
        quantile_disc(end_s, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]) AS completion_s,
        avg(reward) AS mean_reward,
        histogram(terminal_reason) AS terminal_reasons,
        avg(COLUMNS('^(before_start|route|queue|prefill|decode|llm_unsplit|env|other)_s$')) AS 'mean_\0'
    FROM trajectories
),

-- Every chain's end is worked out again under each change, since another may become the last.
what_ifs AS (
    SELECT
        seconds(max(end_us)) AS duration_s,
        seconds(round(max(end_us - coalesce(COLUMNS(
            '^(route|queue|env|env_over_p95|slow_engine|imbalance|queue_elsewhere|preemption|cache_miss|length_cap)_us$'
        ), 0)))) AS 'without_\1_s'
    FROM chains
),

-- Samples of one prompt are alike, so the groups are the independent draws of an iteration.
groups AS (
    SELECT
        min(prompt_group) AS prompt_group,
        count(*) AS trajectories,
        avg(duration_s) AS mean_duration_s,
        max(end_s) AS end_s,
        CAST(sum(steps) AS DOUBLE) AS steps,
        CAST(sum(output_tokens) AS DOUBLE) AS tokens,
        sum(env_s) AS env_s
    FROM trajectories
    WHERE end_s IS NOT NULL
    GROUP BY coalesce(trajectories.prompt_group, app_id)
),

-- Relative standard errors of three means, from the spread between the groups.
spreads AS (
    SELECT
        ratio(stddev_samp(steps / trajectories), avg(steps / trajectories) * sqrt(count(*))) AS steps_error,
        ratio(stddev_samp(ratio(tokens, steps)), avg(ratio(tokens, steps)) * sqrt(count(*))) AS reply_length_error,
        ratio(stddev_samp(ratio(env_s, steps)), avg(ratio(env_s, steps)) * sqrt(count(*))) AS env_error
    FROM groups
),

slowest_groups AS (
    SELECT prompt_group, trajectories, round(mean_duration_s, 6) AS mean_duration_s, end_s
    FROM groups WHERE prompt_group IS NOT NULL ORDER BY mean_duration_s DESC, prompt_group LIMIT 3
),

slowest AS (
    SELECT * EXCLUDE (iteration, attempt, trajectory_id, is_critical, is_tail)
    FROM trajectories WHERE end_s IS NOT NULL ORDER BY end_s DESC, app_id LIMIT 3
),

tools AS (
    SELECT tool, count(*) AS calls, seconds(sum(whole_env_us)) AS total_s, seconds(max(whole_env_us)) AS longest_s
    FROM phases WHERE tool IS NOT NULL AND whole_env_us IS NOT NULL GROUP BY tool ORDER BY total_s DESC, tool LIMIT 50
)

-- A list keeps the order of its rows, as the job has one thread.
SELECT
    CAST($iteration AS BIGINT) AS iteration,
    CAST($attempt AS BIGINT) AS attempt,
    seconds(CAST($first_us AS BIGINT)) AS start_tick,
    (SELECT count(*) FROM measured) AS requests,
    seconds(CAST($env_p95_us AS BIGINT)) AS env_p95_s,
    ends.*, what_ifs.*, spreads.*, workload.*,
    (SELECT list(slowest) FROM slowest) AS slowest,
    (SELECT list(slowest_groups) FROM slowest_groups) AS slowest_groups,
    (SELECT list(tools) FROM tools) AS tools,
    (SELECT list(engine_figures) FROM engine_figures) AS engines
FROM ends POSITIONAL JOIN what_ifs POSITIONAL JOIN spreads POSITIONAL JOIN workload
