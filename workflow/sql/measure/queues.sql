-- One row per engine that queued: how much of that its peers had room for, and how many it ran meanwhile.
-- Reads: admitting, fleet_load
-- Free slots are shared evenly among all that wait, so that none is counted twice.
-- The running total is in fixed point, so that it is exact.
WITH room AS (
    SELECT
        key_no, at_us,
        coalesce(sum(CAST(
            CASE WHEN queued > 0 THEN least(1, (all_slots - taken) / queued) * (until_us - at_us) * 1e12 END AS HUGEINT
        )) OVER (ORDER BY key_no, at_us ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS earlier_room
    FROM fleet_load JOIN (SELECT DISTINCT key_no, all_slots FROM admitting) USING (key_no)
),

-- A wait's share is the rise of the running total between its two ends.
levels AS (
    SELECT
        admitting.key_no, engine_key, running,
        sum(queued * (to_us - from_us)) AS queued_us,
        sum(queued * (later.earlier_room - room.earlier_room)) AS movable
    FROM admitting
    JOIN room ON room.key_no = admitting.key_no AND room.at_us = from_us
    JOIN room AS later ON later.key_no = admitting.key_no AND later.at_us = to_us
    WHERE queued > 0
    GROUP BY ALL
)

SELECT
    key_no, engine_key,
    least(1, greatest(0, sum(movable) / sum(queued_us) / 1e12)) AS queued_beside_room_share,
    arg_max(running, (queued_us, running)) AS running_when_queued
FROM levels
GROUP BY key_no, engine_key
