-- One row: which of the rarer cases the iteration has. Planning the SQL for them all would cost
-- more than joining a usual iteration does. Should two hashes collide, that SQL only runs needlessly.
WITH reports AS (
    SELECT
        kind = 'engine' AS is_engines,
        hash(app_id, step, opaque_id, kind, role, CASE WHEN kind != 'engine' THEN source END) AS subject,
        role, match_key, kind, assumed_zone,
        coalesce(add_tick, schedule_tick, prefill_done_tick, finish_tick) AS engine_tick
    FROM records
),

sides AS (
    SELECT
        is_engines,
        count(*) > count(DISTINCT subject) AS has_repeats,
        count(role) > 0 AS has_roles,
        count(match_key) > 0 AS has_own_ids,
        count(engine_tick) > 0 AS has_engine_ticks,
        bool_or(kind = 'totals') AS has_totals,
        count(CASE WHEN kind = 'never_sent' THEN 1 END) AS never_sent,
        count(CASE WHEN kind IN ('canceled', 'reward') THEN 1 END) AS outcomes,
        bool_or(assumed_zone = 'utc') AS assumes_utc
    FROM reports
    GROUP BY is_engines
)

SELECT
    bool_or(NOT is_engines AND has_repeats) AS has_repeated_steps,
    bool_or(is_engines) AND bool_or(has_repeats OR CASE WHEN is_engines THEN has_roles ELSE has_own_ids END)
        AS needs_pairing,
    bool_or(is_engines) AND bool_or(NOT is_engines AND has_engine_ticks) AS has_rival_engine_ticks,
    bool_or(has_totals) AS has_totals,
    bool_or(never_sent > 0 OR assumes_utc) AS has_odd_records,
    CAST(sum(never_sent) AS BIGINT) AS never_sent_records,
    CAST(sum(outcomes) AS BIGINT) AS outcome_records
FROM sides
