-- One row per start and end of a call: stands in for charts_load.sql where no engine left a record.
-- The agent can't tell a queued request from a running one.
WITH calls AS (
    SELECT engine, coalesce(route_us, call_start_us) AS sent_us, reply_us FROM timeline WHERE engine IS NOT NULL
)

SELECT hash(engine) AS engine_key, unnest([sent_us, reply_us]) AS at_us, unnest([1, -1]) AS running, 0 AS queued
FROM calls
WHERE sent_us <= reply_us
