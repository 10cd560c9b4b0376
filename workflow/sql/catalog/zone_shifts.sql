-- One row per file whose dates had no known time zone, where other files show which it is.
-- Zones differ by quarter hours, and two sources see a call begin at about the same time.
-- Reads: records, files
WITH assumed AS (
    SELECT DISTINCT file, app_id, step, tick
    FROM records
    WHERE assumed_zone IS NOT NULL AND kind IN ('step', 'llm') AND tick IS NOT NULL
),

exact AS (
    SELECT DISTINCT source, app_id, step, tick
    FROM records SEMI JOIN assumed USING (app_id, step)
    WHERE assumed_zone IS NULL AND kind IN ('step', 'route', 'llm', 'engine') AND tick IS NOT NULL
),

-- An id may come back in every iteration, and each of its uses is compared with each. A few ids suffice.
shared_steps AS (
    SELECT file, source, app_id, step, assumed_uses, exact_uses
    FROM (SELECT file, app_id, step, count(*) AS assumed_uses FROM assumed GROUP BY ALL)
    JOIN (SELECT source, app_id, step, count(*) AS exact_uses FROM exact GROUP BY ALL) USING (app_id, step)
    QUALIFY row_number() OVER (PARTITION BY file, source ORDER BY hash(app_id, step)) <= 15
),

gaps AS (
    SELECT
        file, source, app_id, step, assumed.tick,
        round((exact.tick - assumed.tick) / 900) * 900 AS shift_s,
        abs(exact.tick - assumed.tick - shift_s) AS error_s,
        -- Another use of the id may well fall within two minutes, and seldom within seconds.
        CASE WHEN assumed_uses = 1 AND exact_uses = 1 THEN 120 ELSE 10 END AS tolerance_s
    FROM shared_steps JOIN assumed USING (file, app_id, step) JOIN exact USING (source, app_id, step)
),

votes AS (
    SELECT file, source, shift_s, count(DISTINCT (app_id, step, tick)) AS agreeing, median(error_s) AS error_s
    FROM gaps
    WHERE error_s < tolerance_s AND abs(shift_s) <= 26 * 3600
    GROUP BY ALL
),

voters AS (
    SELECT file, source, sum(least(assumed_uses, exact_uses)) AS calls FROM shared_steps GROUP BY ALL
)

-- An engine's clock may be off by any amount, so its word only helps to place records.
SELECT file, shift_s, source IN (SELECT source FROM files WHERE side = 'agent') AS is_confirmed
FROM votes JOIN voters USING (file, source)
WHERE agreeing * 2 > calls
QUALIFY row_number() OVER (PARTITION BY file ORDER BY is_confirmed DESC, agreeing DESC, error_s, shift_s) = 1
