-- One row per name and iteration that uses it. Records that state no iteration follow their name.
-- A name is a trajectory's id, or a request id of the agent's own choosing.
WITH placed_claims AS (
    SELECT claims.*, key FROM claims JOIN episode_keys ON episode_keys.episode_no = winner_no
),

names AS (
    SELECT app_id AS name, key, first_tick, last_tick FROM placed_claims
    UNION ALL
    SELECT alias, key, tick, stated.last_tick
    FROM stated JOIN placed_claims USING (file, iteration, episode, app_id)
    WHERE alias IS NOT NULL
),

uses AS (
    SELECT name, key, min(first_tick) AS first_tick, max(last_tick) AS last_tick FROM names GROUP BY ALL
),

reused_names AS (
    SELECT name FROM uses GROUP BY name HAVING count(*) > 1
),

successive_uses AS (
    SELECT *, lag(last_tick) OVER (PARTITION BY name ORDER BY first_tick, key) AS previous_tick
    FROM uses SEMI JOIN reused_names USING (name)
    WHERE first_tick IS NOT NULL
)

-- nearest_from_tick, for a reused name only, is the time from which this use is the nearest.
SELECT *, NULL::DOUBLE AS nearest_from_tick FROM uses ANTI JOIN reused_names USING (name)
UNION ALL
SELECT
    * EXCLUDE (previous_tick),
    CASE WHEN previous_tick IS NULL THEN 0 ELSE least(first_tick, (previous_tick + first_tick) / 2) END
FROM successive_uses
