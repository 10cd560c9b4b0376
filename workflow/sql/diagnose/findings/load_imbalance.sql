-- One row per overloaded engine.
-- Reads: engine_costs, engine_verdicts
SELECT
    address AS subject,
    20 AS tie_break,
    list(key ORDER BY position) AS keys,
    sum(cost_s) AS cost_s,
    main_method(own_method) AS cost_method,
    CASE WHEN bool_or(has_company) THEN sum(alone_s) END AS alone_s,
    CASE WHEN bool_or(has_company) THEN sum(together_s) END AS together_s,
    sum(requests) AS requests,
    sum(peer_requests) AS peer_requests,
    ratio(sum(request_s), sum(peer_request_s)) AS in_flight_ratio,
    sum(queued_request_s) AS queued_s,
    sum(peer_queued_s) AS peer_queued_s,
    sum(queued_request_s * queued_beside_room_share) AS queued_beside_room_s
FROM engine_verdicts JOIN engine_costs USING (key, address)
WHERE change = 'no_imbalance'
GROUP BY address
