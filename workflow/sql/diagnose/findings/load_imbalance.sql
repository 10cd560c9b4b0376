-- One row per overloaded engine. Engines that were overloaded together share the saving, by their load.
-- Reads: engine_verdicts, savings
WITH overloaded AS (
    SELECT *, saved_s['no_imbalance'] * ratio(request_s, sum(request_s) OVER (PARTITION BY key)) AS cost_s
    FROM engine_verdicts JOIN savings USING (key)
    WHERE is_overloaded
)

SELECT
    address AS subject,
    20 AS tie_break,
    list(key ORDER BY position) AS keys,
    sum(cost_s) AS cost_s,
    sum(requests) AS requests,
    sum(peer_requests) AS peer_requests,
    ratio(sum(request_s), sum(peer_request_s)) AS in_flight_ratio,
    sum(queued_request_s) AS queued_s,
    sum(peer_queued_s) AS peer_queued_s,
    sum(queued_request_s * queued_beside_room_share) AS queued_beside_room_s
FROM overloaded
GROUP BY address
