-- One row per record of a request or trajectory, with its iteration.
SELECT part, row_in_part, file, row_hash, key
FROM stated
JOIN claims USING (file, iteration, episode, app_id)
JOIN episode_keys ON episode_keys.episode_no = winner_no
WHERE stated.source IN ('app_stats', 'steps', 'log')
UNION ALL
SELECT part, row_in_part, file, row_hash, key FROM followers WHERE is_within
UNION ALL
SELECT part, row_in_part, file, row_hash, key FROM outsiders WHERE key IS NOT NULL
UNION ALL
SELECT part, row_in_part, file, row_hash, key FROM strays
