-- One row per engine and instant at which its load changes, with the load from then on.
-- A request whose first scheduling is unknown counts as running from its first token.
WITH requests AS (
    SELECT
        *,
        coalesce(schedule_us, prefill_done_us) AS running_us,
        coalesce(finish_us, reply_us, end_us) AS left_us,
        CASE WHEN prefill_engine != engine THEN prefill_done_us END AS handed_over_us,
        coalesce(prompt_len, 0) + coalesce(output_len, 0) AS tokens
    FROM timeline
    WHERE status != 'no_engine_record'
),

changes AS (
    SELECT prefill_engine AS engine, add_us AS at_us, 0 AS running, 1 AS queued, 0 AS tokens
    FROM requests WHERE add_us IS NOT NULL AND (schedule_us IS NOT NULL OR running_us IS NULL AND finish_us IS NULL)
    UNION ALL
    SELECT prefill_engine, left_us, 0, -1, 0
    FROM requests WHERE add_us IS NOT NULL AND running_us IS NULL AND finish_us IS NULL
    UNION ALL
    SELECT prefill_engine, running_us, 1, CASE WHEN add_us + schedule_us IS NULL THEN 0 ELSE -1 END, tokens
    FROM requests WHERE running_us IS NOT NULL
    UNION ALL
    SELECT prefill_engine, handed_over_us, -1, 0, -tokens FROM requests WHERE handed_over_us IS NOT NULL
    UNION ALL
    SELECT engine, handed_over_us, 1, 0, tokens FROM requests WHERE handed_over_us IS NOT NULL
    UNION ALL
    SELECT CASE WHEN handed_over_us IS NULL THEN prefill_engine ELSE engine END, left_us, -1, 0, -tokens
    FROM requests WHERE running_us IS NOT NULL
),

net_changes AS (
    SELECT engine, at_us, sum(running) AS running, sum(queued) AS queued, sum(tokens) AS tokens
    FROM changes
    WHERE engine IS NOT NULL
    GROUP BY ALL
)

SELECT
    engine,
    at_us,
    CAST(sum(running) OVER so_far AS BIGINT) AS running,
    CAST(sum(queued) OVER so_far AS BIGINT) AS queued,
    CAST(sum(tokens) OVER so_far AS BIGINT) AS tokens_in_flight
FROM net_changes
WINDOW so_far AS (PARTITION BY engine ORDER BY at_us ROWS UNBOUNDED PRECEDING)
ORDER BY engine, at_us
