-- One row per engine that queued: how much of that its peers had room for, and how many it ran meanwhile.
-- An engine has room while it has no queue and runs fewer than the most that any engine ran.
-- engine_load is in order and ends each engine with no load, so a row's neighbour serves across engines.
WITH changes AS (
    SELECT
        hash(engine) AS engine_key, at_us, running, queued,
        CAST(queued - lag(queued, 1, 0) OVER () AS DOUBLE) AS queued_change,
        CAST(CASE WHEN queued = 0 THEN running ELSE 0 END - lag(CASE WHEN queued = 0 THEN running ELSE 0 END, 1, 0) OVER ()
            AS DOUBLE) AS taken_change,
        CAST(sign(queued) - lag(sign(queued), 1, 0) OVER () AS DOUBLE) AS full_change,
        lead(at_us) OVER () - at_us AS lasts_us
    FROM engine_load
),

-- Engines that only decode what others prefilled have no room to offer a queue.
admitting AS (
    SELECT * FROM changes
    WHERE engine_key IN (SELECT hash(prefill_engine) FROM timeline WHERE schedule_us IS NOT NULL)
),

sizes AS (
    SELECT max(running) AS slots, count(DISTINCT engine_key) AS engines FROM admitting
),

fleet AS (
    SELECT
        engine_key, queued_change,
        slots * (engines - sum(full_change) OVER so_far) - sum(taken_change) OVER so_far AS room,
        sum(queued_change) OVER so_far AS queued,
        lead(at_us) OVER () - at_us AS lasts_us
    FROM (FROM admitting CROSS JOIN sizes ORDER BY at_us, engine_key)
    WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
),

-- Free slots are shared evenly among all that wait, so that none is counted twice.
shared AS (
    SELECT engine_key, queued_change, CASE WHEN queued > 0 THEN least(1, room / queued) * lasts_us ELSE 0 END AS room_us
    FROM fleet
),

-- A wait's share is the rise of the running total between its two ends.
movable AS (
    SELECT engine_key, -sum(queued_change * earlier_room_us) AS movable_us
    FROM (SELECT *, sum(room_us) OVER (ROWS UNBOUNDED PRECEDING) - room_us AS earlier_room_us FROM shared)
    GROUP BY engine_key
),

levels AS (
    SELECT engine_key, running, sum(CAST(queued * lasts_us AS DOUBLE)) AS queued_us
    FROM admitting WHERE queued > 0 GROUP BY ALL
)

SELECT
    engine_key,
    least(1, greatest(0, min(movable_us) / sum(queued_us))) AS queued_beside_room_share,
    arg_max(running, queued_us) AS running_when_queued
FROM levels JOIN movable USING (engine_key)
GROUP BY engine_key
