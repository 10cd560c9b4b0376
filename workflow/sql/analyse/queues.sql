-- One row per engine that queued: how much of that its peers had room for, and how many it ran meanwhile.
-- An engine has room while it has no queue and runs fewer than the most that any engine ran.
WITH admitting AS (
    SELECT
        engine, at_us, running, queued,
        CASE WHEN queued = 0 THEN max(running) OVER () - running ELSE 0 END AS room,
        max(running) OVER () AS slots
    FROM engine_load
    WHERE engine IN (SELECT prefill_engine FROM timeline WHERE schedule_us IS NOT NULL)
),

changes AS (
    SELECT
        engine, at_us, running, queued, slots,
        queued - lag(queued, 1, 0) OVER own AS queued_change,
        room - lag(room, 1, slots) OVER own AS room_change,
        lead(at_us) OVER own - at_us AS lasts_us
    FROM admitting
    WINDOW own AS (PARTITION BY engine ORDER BY at_us)
),

-- Free slots are shared evenly among all that wait, so that none is counted twice.
fleet AS (
    SELECT
        engine, at_us, queued_change,
        slots * (SELECT count(DISTINCT engine) FROM admitting) + sum(room_change) OVER so_far AS room,
        sum(queued_change) OVER so_far AS queued,
        coalesce(lead(at_us) OVER so_far - at_us, 0) AS lasts_us
    FROM changes
    WINDOW so_far AS (ORDER BY at_us, engine ROWS UNBOUNDED PRECEDING)
),

-- How long a request that had waited from the beginning could have been running elsewhere.
room_so_far AS (
    SELECT
        engine, queued_change,
        coalesce(sum(CASE WHEN queued > 0 THEN least(1, room / queued) * lasts_us END) OVER earlier, 0) AS room_us
    FROM fleet
    WINDOW earlier AS (ORDER BY at_us, engine ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),

movable AS (
    SELECT engine, -sum(queued_change * room_us) AS movable_us FROM room_so_far GROUP BY engine
),

levels AS (
    SELECT engine, running, sum(queued * lasts_us) AS queued_us FROM changes WHERE queued > 0 GROUP BY ALL
)

SELECT
    engine AS address,
    least(1, greatest(0, ratio(min(movable_us), sum(queued_us)))) AS queued_beside_room_share,
    first(running ORDER BY queued_us DESC, running) AS running_when_queued
FROM levels JOIN movable USING (engine)
GROUP BY engine
