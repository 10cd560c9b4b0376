-- One row: a shard's requests by status and TPOT category, and its tokens while a rollout was under way.
-- Reads: requests
WITH rollouts AS (
    SELECT
        sum(output_len) FILTER (e2e_ms IS NOT NULL) AS output_tokens,
        max(finish_tick - clock_offset_s) - min(finish_tick - clock_offset_s - e2e_ms / 1000) AS serving_s
    FROM requests
    WHERE iteration IS NOT NULL
    GROUP BY iteration, attempt
)

SELECT
    histogram(status) AS by_status,
    histogram(tpot_category) AS by_tpot_category,
    (SELECT {output_tokens: sum(output_tokens), serving_s: sum(serving_s ORDER BY serving_s)} FROM rollouts) AS throughput
FROM requests
