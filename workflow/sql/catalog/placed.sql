-- One row per record of a request or trajectory, with its iteration, or NULL for an outsider.
SELECT part, row_in_part, file, row_hash, key
FROM stated
JOIN claims USING (file, iteration, episode, app_id)
JOIN episode_keys ON episode_keys.episode_no = winner_no
WHERE stated.source IN ('app_stats', 'steps', 'log')
UNION ALL
SELECT part, row_in_part, file, row_hash, CASE WHEN is_within THEN key END FROM followers
