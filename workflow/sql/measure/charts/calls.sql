-- One row per start and end of a call, in an iteration where no engine left a record of its load.
-- The agent can't tell a queued request from a running one.
-- Reads: timeline
SELECT
    key_no, engine_key,
    unnest([coalesce(route_us, call_start_us), reply_us]) AS at_us, unnest([1, -1]) AS running, 0 AS queued
FROM timeline
WHERE key_no IN $key_nos AND engine_key IS NOT NULL AND coalesce(route_us, call_start_us) <= reply_us
