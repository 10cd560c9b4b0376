-- One row per tool, for the 50 that took most time.
SELECT
    tool,
    count(*) AS calls,
    seconds(sum(env_end_us - env_start_us)) AS total_s,
    seconds(max(env_end_us - env_start_us)) AS longest_s
FROM timeline
WHERE tool IS NOT NULL AND env_end_us - env_start_us IS NOT NULL
GROUP BY tool
ORDER BY total_s DESC, tool
LIMIT 50
