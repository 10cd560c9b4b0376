-- One row per engine of a shard: how long it ran anything, and the same summed over requests.
-- Reads: engines
SELECT address, fsum(busy_s) AS busy_s, fsum(running_request_s) AS running_request_s
FROM engines
GROUP BY address
ORDER BY address
