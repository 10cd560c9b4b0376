-- One row per iteration whose two sides have the same requests under different ids, as behind a proxy: how many.
-- They are taken to be the same if little else joined, or if several, and most of them, have a twin in time.
-- Reads: requests
WITH calls AS (
    SELECT key_no, coalesce(vllm_start_tick, route_tick) AS start_tick, coalesce(vllm_end_tick, router_end_tick) AS end_tick
    FROM requests
    WHERE engine_file IS NULL
),

served AS (
    SELECT key_no, add_tick, finish_tick FROM requests WHERE agent_file IS NULL AND app_id IS NULL
),

twins AS (
    SELECT served.key_no, count(*) AS served, count_if(end_tick - finish_tick < 0.5 AND abs(add_tick - start_tick) < 1) AS twins
    FROM served ASOF LEFT JOIN calls ON calls.key_no = served.key_no AND end_tick >= finish_tick
    GROUP BY served.key_no
),

counts AS (
    SELECT key_no, count_if(engine_file IS NULL) AS calls, count_if(engine_file IS NOT NULL AND agent_file IS NOT NULL) AS joined
    FROM requests
    GROUP BY key_no
)

SELECT key_no, CAST(least(calls, served) AS BIGINT) AS seen_twice
FROM counts JOIN twins USING (key_no)
WHERE seen_twice > 0 AND (seen_twice > 3 * joined OR 2 * twins >= seen_twice AND twins >= 4)
