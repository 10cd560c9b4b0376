-- One row per iteration and tool, for the 50 that took most time.
-- Reads: timeline
SELECT
    key_no, tool,
    count(*) AS calls,
    seconds(sum(env_end_us - env_start_us)) AS total_s,
    seconds(max(env_end_us - env_start_us)) AS longest_s
FROM timeline
WHERE tool IS NOT NULL AND env_end_us - env_start_us IS NOT NULL
GROUP BY key_no, tool
QUALIFY row_number() OVER (PARTITION BY key_no ORDER BY total_s DESC, tool) <= 50
ORDER BY key_no, total_s DESC, tool
