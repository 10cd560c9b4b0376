-- One row per engine and instant at which its load changes, with the change.
-- engine_load is in order, and an engine's last row has no load.
SELECT
    hash(engine) AS engine_key,
    at_us,
    running - lag(running, 1, 0) OVER () AS running,
    queued - lag(queued, 1, 0) OVER () AS queued
FROM engine_load
