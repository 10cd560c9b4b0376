-- One row per prompt and iteration that drew it.
-- Durations are also taken relative to the iteration's mean, as replies grow and engines change in training.
-- Reads: linked
WITH iteration_means AS (
    SELECT iteration, attempt, avg(duration_us) AS iteration_mean_us FROM linked GROUP BY ALL
),

drawn AS (
    SELECT
        prompt, iteration, attempt,
        count(*) AS trajectories,
        sum(duration_us) AS total_us,
        max(duration_us) AS longest_us,
        count(*) FILTER (is_tail) AS tail_trajectories,
        bool_or(is_critical) AS is_critical,
        round(ratio(avg(duration_us), any_value(iteration_mean_us)), 6) AS relative_duration
    FROM linked JOIN iteration_means USING (iteration, attempt)
    WHERE prompt IS NOT NULL
    GROUP BY prompt, iteration, attempt
)

SELECT *, lag(relative_duration) OVER (PARTITION BY prompt ORDER BY iteration, attempt) AS earlier_duration
FROM drawn
ORDER BY prompt, iteration, attempt
