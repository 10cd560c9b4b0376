-- One row per engine and instant at which its load changes, with the load from then on.
-- A request whose first scheduling is unknown counts as running from its first token.
WITH engines AS (
    SELECT engine, CAST(row_number() OVER (ORDER BY engine) AS INTEGER) AS engine_no
    FROM (SELECT engine FROM timeline UNION SELECT prefill_engine FROM timeline)
),

stays AS (
    SELECT
        prefiller.engine_no AS prefill_no,
        coalesce(decoder.engine_no, prefiller.engine_no) AS decode_no,
        coalesce(schedule_us, prefill_done_us) AS running_us,
        CASE WHEN schedule_us IS NOT NULL OR coalesce(prefill_done_us, finish_us) IS NULL THEN add_us END AS queued_us,
        coalesce(finish_us, reply_us, end_us) AS left_us,
        CASE WHEN prefill_no != decode_no THEN prefill_done_us END AS handed_over_us,
        coalesce(prompt_len, 0) + coalesce(output_len, 0) AS tokens
    FROM timeline
    JOIN engines AS prefiller ON prefiller.engine = prefill_engine
    LEFT JOIN engines AS decoder ON decoder.engine = timeline.engine
    WHERE status != 'no_engine_record'
),

changes (engine_no, at_us, running, queued, tokens) AS (
    SELECT prefill_no, queued_us, 0, 1, 0 FROM stays WHERE queued_us IS NOT NULL
    UNION ALL
    SELECT prefill_no, coalesce(running_us, left_us), 0, -1, 0 FROM stays WHERE queued_us IS NOT NULL
    UNION ALL
    SELECT prefill_no, running_us, 1, 0, tokens FROM stays WHERE running_us IS NOT NULL
    UNION ALL
    SELECT prefill_no, coalesce(handed_over_us, left_us), -1, 0, -tokens FROM stays WHERE running_us IS NOT NULL
    UNION ALL
    SELECT decode_no, handed_over_us, 1, 0, tokens FROM stays WHERE handed_over_us IS NOT NULL
    UNION ALL
    SELECT decode_no, left_us, -1, 0, -tokens FROM stays WHERE handed_over_us IS NOT NULL
),

-- As doubles, which are exact here and far quicker to sum than DuckDB's 128-bit integers.
net_changes AS (
    SELECT engine_no, at_us, sum(CAST(COLUMNS(['running', 'queued', 'tokens']) AS DOUBLE))
    FROM changes
    GROUP BY ALL
    ORDER BY engine_no, at_us
)

-- Each engine's changes sum to 0, so one running sum serves them all.
SELECT
    (SELECT list(engine ORDER BY engine_no) FROM engines)[engine_no] AS engine,
    at_us,
    CAST(sum(running) OVER so_far AS BIGINT) AS running,
    CAST(sum(queued) OVER so_far AS BIGINT) AS queued,
    CAST(sum(tokens) OVER so_far AS BIGINT) AS tokens_in_flight
FROM net_changes
WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
