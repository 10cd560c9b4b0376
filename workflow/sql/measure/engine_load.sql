-- One row per engine and instant at which its load changes, in that order, with the load until the next.
-- A request whose first scheduling is unknown counts as running from its first token.
-- Reads: timeline
WITH stays AS (
    SELECT
        key_no, prefill_key, engine_key,
        coalesce(schedule_us, prefill_done_us) AS running_us,
        CASE WHEN schedule_us IS NOT NULL OR coalesce(prefill_done_us, finish_us) IS NULL THEN add_us END AS queued_us,
        coalesce(finish_us, reply_us, end_us) AS left_us,
        CASE WHEN prefill_key != engine_key THEN prefill_done_us END AS handed_over_us,
        coalesce(prompt_len, 0) + coalesce(output_len, 0) AS tokens
    FROM timeline
    WHERE prefill_key IS NOT NULL AND status != 'no_engine_record'
),

spans (key_no, subject, from_us, to_us, running, queued, tokens_in_flight) AS (
    SELECT key_no, prefill_key, queued_us, coalesce(running_us, left_us), 0, 1, 0 FROM stays WHERE queued_us IS NOT NULL
    UNION ALL
    SELECT key_no, prefill_key, running_us, coalesce(handed_over_us, left_us), 1, 0, tokens FROM stays WHERE running_us IS NOT NULL
    UNION ALL
    SELECT key_no, engine_key, handed_over_us, left_us, 1, 0, tokens FROM stays WHERE handed_over_us IS NOT NULL
)

SELECT * RENAME (subject AS engine_key) FROM concurrency(spans)
