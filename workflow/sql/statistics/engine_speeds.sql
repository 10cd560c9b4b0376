-- One row per engine of a shard: sums over its requests that have a TPOT.
-- Reads: requests
SELECT
    engine AS address,
    count(tpot_ms) AS rated_requests,
    fsum(tpot_ms) AS tpot_ms,
    fsum(if_known(tpot_ms, e2e_ms)) AS e2e_ms,
    count(if_known(tpot_ms, e2e_ms)) AS e2e_count
FROM requests
WHERE engine IS NOT NULL
GROUP BY engine
ORDER BY engine
