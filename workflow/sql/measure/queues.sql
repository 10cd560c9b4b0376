-- One row per engine that queued: how much of that its peers had room for, and how many it ran meanwhile.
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
),

spans AS (
    SELECT key_no, 0 AS subject, at_us AS from_us, until_us AS to_us, queued, if(queued > 0, slots, running) AS taken
    FROM admitting JOIN sizes USING (key_no)
    WHERE running + queued > 0
),

-- Free slots are shared evenly among all that wait, so that none is counted twice.
-- The running total is in fixed point, so that it is exact.
room AS (
    SELECT
        key_no, at_us,
        coalesce(sum(CAST(
            CASE WHEN queued > 0 THEN least(1, (slots * engines - taken) / queued) * (until_us - at_us) * 1e12 END AS HUGEINT
        )) OVER (ORDER BY key_no, at_us ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS earlier_room
    FROM concurrency(spans) JOIN sizes USING (key_no)
),

-- A wait's share is the rise of the running total between its two ends.
levels AS (
    SELECT
        admitting.key_no, engine_key, running,
        sum(queued * (until_us - admitting.at_us)) AS queued_us,
        sum(queued * (later.earlier_room - room.earlier_room)) AS movable
    FROM admitting
    JOIN room USING (key_no, at_us)
    JOIN room AS later ON later.key_no = admitting.key_no AND later.at_us = until_us
    WHERE queued > 0
    GROUP BY ALL
)

SELECT
    key_no, engine_key,
    least(1, greatest(0, sum(movable) / sum(queued_us) / 1e12)) AS queued_beside_room_share,
    arg_max(running, (queued_us, running)) AS running_when_queued
FROM levels
GROUP BY key_no, engine_key
