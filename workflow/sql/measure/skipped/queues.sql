-- No row: stands in for ../queues.sql where requests spent next to no time queued.
SELECT
    CAST(NULL AS UBIGINT) AS engine_key,
    CAST(NULL AS DOUBLE) AS queued_beside_room_share,
    CAST(NULL AS BIGINT) AS running_when_queued
WHERE false
