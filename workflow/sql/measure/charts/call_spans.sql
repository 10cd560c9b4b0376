-- One row per call, in an iteration where no engine left a record of its load.
-- The agent can't tell a queued request from a running one.
-- Reads: timeline
SELECT key_no, engine_key, coalesce(route_us, call_start_us) AS from_us, reply_us AS to_us, 1 AS running, 0 AS queued
FROM timeline
WHERE key_no IN $key_nos AND engine_key IS NOT NULL AND from_us <= to_us
