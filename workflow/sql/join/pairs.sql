-- One row per agent request that has an engine request. Where an id was sent many times, time decides.
-- Reads: agent_sends, engine_requests
WITH agent AS (
    SELECT match_key, rowid AS agent_row, agent_hash, start_tick, end_tick FROM agent_sends
),

engine AS (
    SELECT match_key, rowid AS engine_row, engine_hash, add_tick AS start_tick, finish_tick AS end_tick
    FROM engine_requests
    WHERE is_further_sample IS NOT true
),

shared_keys AS (
    SELECT match_key, agent_row, engine_row, agent_sends, engine_sends
    FROM (SELECT match_key, min(agent_row) AS agent_row, count(*) AS agent_sends FROM agent GROUP BY ALL)
    JOIN (SELECT match_key, min(engine_row) AS engine_row, count(*) AS engine_sends FROM engine GROUP BY ALL)
        USING (match_key)
),

even_keys AS (
    SELECT match_key FROM shared_keys WHERE agent_sends = engine_sends AND agent_sends > 1
),

uneven_keys AS (
    SELECT match_key FROM shared_keys WHERE agent_sends != engine_sends
),

-- Ends lie further apart than starts do, so their order is the safer one.
in_order AS (
    SELECT agent_row, engine_row
    FROM (
        SELECT *, row_number() OVER (PARTITION BY match_key ORDER BY coalesce(end_tick, start_tick), agent_hash) AS nth
        FROM agent SEMI JOIN even_keys USING (match_key)
    )
    JOIN (
        SELECT *, row_number() OVER (PARTITION BY match_key ORDER BY coalesce(end_tick, start_tick), engine_hash) AS nth
        FROM engine SEMI JOIN even_keys USING (match_key)
    ) USING (match_key, nth)
),

-- A request is compared only with its neighbours by start and by end, so that the work is linear.
places AS (
    SELECT *, unnest([
        {by_end: false, place: row_number() OVER (PARTITION BY match_key ORDER BY start_tick, end_tick, agent_hash, engine_hash)},
        {by_end: true, place: row_number() OVER (PARTITION BY match_key ORDER BY end_tick, start_tick, agent_hash, engine_hash)}
    ], recursive := true)
    FROM (FROM agent UNION ALL BY NAME FROM engine) SEMI JOIN uneven_keys USING (match_key)
),

distances AS (
    SELECT DISTINCT
        agent.agent_row, engine.engine_row, agent.agent_hash, engine.engine_hash,
        abs(agent.start_tick - engine.start_tick) + coalesce(abs(agent.end_tick - engine.end_tick), 0) AS distance_s
    FROM (SELECT * REPLACE (unnest(range(place - 16, place + 17)) AS place) FROM places WHERE agent_row IS NOT NULL) AS agent
    JOIN (FROM places WHERE engine_row IS NOT NULL) AS engine USING (match_key, by_end, place)
),

mutually_nearest AS (
    SELECT agent_row, engine_row
    FROM distances
    QUALIFY row_number() OVER (PARTITION BY agent_row ORDER BY distance_s, engine_hash) = 1
        AND row_number() OVER (PARTITION BY engine_row ORDER BY distance_s, agent_hash) = 1
)

SELECT agent_row, engine_row, true AS is_certain FROM shared_keys WHERE agent_sends = 1 AND engine_sends = 1
UNION ALL
SELECT *, false FROM in_order
UNION ALL
SELECT *, false FROM mutually_nearest
