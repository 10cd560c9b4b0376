-- One row per file whose dates had no known time zone, where other files show that it is another.
-- Zones differ by quarter hours, and two sources see a trajectory begin within a minute or two.
WITH assumed AS (
    SELECT file, app_id, min(tick) AS tick
    FROM records
    WHERE assumed_zone IS NOT NULL AND step = 0 AND kind IN ('step', 'llm', 'env')
    GROUP BY ALL
),

exact AS (
    SELECT app_id, kind != 'engine' AS is_agents, min(tick) AS tick
    FROM records SEMI JOIN assumed USING (app_id)
    WHERE assumed_zone IS NULL AND step = 0
    GROUP BY ALL
),

gaps AS (
    SELECT file, is_agents, exact.tick - assumed.tick AS gap_s, round(gap_s / 900) * 900 AS shift_s
    FROM assumed JOIN exact USING (app_id)
),

votes AS (
    SELECT
        file,
        is_agents,
        shift_s,
        count(*) FILTER (abs(gap_s - shift_s) < 120) AS agreeing,
        sum(count(*)) OVER (PARTITION BY file, is_agents) AS voters
    FROM gaps
    GROUP BY file, is_agents, shift_s
)

-- An engine's clock may be off by any amount, so its word only helps to place records.
SELECT file, shift_s, is_agents AS is_confirmed
FROM votes
WHERE agreeing * 2 > voters AND abs(shift_s) <= 26 * 3600
QUALIFY row_number() OVER (PARTITION BY file ORDER BY is_agents DESC) = 1
