-- One row: which of the rarer cases the iteration has. Planning the SQL for them all would cost
-- more than joining a usual iteration does.
WITH reports AS (
    SELECT
        kind,
        role,
        count(*) AS records,
        count(match_key) AS own_ids,
        count(coalesce(add_tick, schedule_tick, prefill_done_tick, finish_tick)) AS engine_ticks
    FROM records
    WHERE kind NOT IN ('never_sent', 'canceled', 'reward')
    GROUP BY app_id, step, opaque_id, kind, role, CASE WHEN kind != 'engine' THEN source END
)

SELECT
    bool_or(kind != 'engine' AND records > 1) AS has_repeated_steps,
    bool_or(records > 1 OR CASE WHEN kind = 'engine' THEN role IS NOT NULL ELSE own_ids > 0 END)
    AND bool_or(kind = 'engine') AS needs_pairing,
    bool_or(kind != 'engine' AND engine_ticks > 0) AND bool_or(kind = 'engine') AS has_rival_engine_ticks,
    bool_or(kind = 'totals') AS has_totals
FROM reports
