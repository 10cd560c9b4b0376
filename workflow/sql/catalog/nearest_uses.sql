-- One row per row of `to_place`, with the nearest use of its name, if any, and whether it lies within that use.
-- What is logged or received just after a use's last tick still counts as within it.
-- Reads: to_place, name_uses
WITH reused AS MATERIALIZED (
    FROM name_uses WHERE nearest_from_tick IS NOT NULL
),

matched AS (
    SELECT *, false AS is_reused
    FROM (FROM to_place ANTI JOIN reused USING (name)) LEFT JOIN name_uses USING (name)
    UNION ALL
    SELECT named.*, reused.* EXCLUDE (name), true
    FROM (FROM to_place SEMI JOIN reused USING (name)) AS named
    ASOF LEFT JOIN reused ON reused.name = named.name AND first_tick >= nearest_from_tick
)

SELECT
    *,
    iteration_no IS NOT NULL
    AND coalesce(first_tick >= use_first_tick AND last_start_tick <= use_last_tick + 0.25, true)
    AND coalesce(last_start_tick < nearest_until_tick, true) AS is_within
FROM matched
