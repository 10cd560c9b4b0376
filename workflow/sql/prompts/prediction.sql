-- One row for the run: how well a prompt's duration when it was last drawn predicts its next.
-- Reads: appearances
WITH ranked AS (
    SELECT
        tail_trajectories,
        -- Equal values share the mean of their ranks.
        rank() OVER (ORDER BY earlier_duration) + (count(*) OVER (PARTITION BY earlier_duration) - 1) / 2
            AS earlier_rank,
        rank() OVER (ORDER BY relative_duration) + (count(*) OVER (PARTITION BY relative_duration) - 1) / 2
            AS next_rank,
        cume_dist() OVER (ORDER BY earlier_duration DESC) <= 0.25 AS was_in_longest_quarter
    FROM appearances
    WHERE earlier_duration IS NOT NULL AND relative_duration IS NOT NULL
)

SELECT
    count(*) AS returns,
    nullif(round(corr(earlier_rank, next_rank), 4), 'NaN') AS rank_correlation,
    round(ratio(sum(if(was_in_longest_quarter, tail_trajectories, 0)), sum(tail_trajectories)), 4)
        AS tail_foreseen_share
FROM ranked
