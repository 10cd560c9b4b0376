-- One row per engine of `first_speeds`: its comparison with the peers that are no suspects, if it has one.
-- Beside another slow engine, a slow one would seem faster than it is.
-- Reads: first_speeds, second_speeds
FROM second_speeds
UNION ALL
FROM first_speeds ANTI JOIN second_speeds USING (key_no, engine_key)
