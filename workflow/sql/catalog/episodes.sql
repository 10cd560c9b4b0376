-- One row per episode, with how many of its trajectories each episode won.
SELECT
    episode_no, source, file, iteration,
    episode AS start,
    min(first_tick) FILTER (winner_no = episode_no) AS first_tick,
    max(last_tick) FILTER (winner_no = episode_no) AS last_tick,
    histogram(winner_no) AS winners
FROM claims
GROUP BY ALL
ORDER BY episode_no
