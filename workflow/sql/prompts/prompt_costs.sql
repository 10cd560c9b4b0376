-- One row per prompt that the run drew, costliest first: the published table.
-- Reads: appearances, prompts
WITH costs AS (
    SELECT
        prompt,
        round(avg(relative_duration), 6) AS relative_duration,
        round(sum(total_us) / sum(trajectories) / 1e6, 6) AS mean_duration_s,
        max(longest_us) / 1e6 AS max_duration_s,
        CAST(sum(trajectories) AS BIGINT) AS trajectories,
        CAST(sum(tail_trajectories) AS BIGINT) AS tail_trajectories,
        count(*) AS iterations,
        count(*) FILTER (tail_trajectories > 0) AS tail_iterations,
        count(*) FILTER (is_critical) AS critical_iterations
    FROM appearances
    GROUP BY prompt
)

SELECT text, hashes, costs.* EXCLUDE (prompt)
FROM costs JOIN prompts ON prompt = hashes[1]
ORDER BY relative_duration DESC NULLS LAST, mean_duration_s DESC, text
