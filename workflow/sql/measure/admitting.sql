-- One row per stretch of an engine's load, in the iterations that have queues, with the fleet's size.
-- An engine has room while it has no queue and runs fewer than the most that any engine ran.
-- Engines that only decode what others prefilled have no room to offer a queue.
-- Reads: engine_load, timeline, span
WITH admitting AS (
    FROM engine_load SEMI JOIN (
        SELECT key_no, prefill_key AS engine_key
        FROM timeline JOIN span USING (key_no)
        WHERE has_queues AND schedule_us IS NOT NULL
    ) USING (key_no, engine_key)
),

sizes AS (
    SELECT key_no, max(running) AS slots, count(DISTINCT engine_key) AS engines FROM admitting GROUP BY key_no
)

SELECT
    key_no, engine_key, at_us AS from_us, until_us AS to_us, running, queued,
    if(queued > 0, slots, running) AS taken,
    slots * engines AS all_slots
FROM admitting JOIN sizes USING (key_no)
WHERE running + queued > 0
