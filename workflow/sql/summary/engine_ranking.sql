-- One row per engine, fastest first. Mean concurrency is over the time that it ran anything.
WITH speeds AS (
    SELECT
        engine AS address,
        ratio(fsum(tpot_ms), sum(rated_requests)) AS mean_tpot_ms,
        CAST(sum(rated_requests) AS BIGINT) AS rated_requests,
        ratio(fsum(rated_e2e_ms), sum(rated_e2e_count)) AS mean_e2e_ms
    FROM request_groups
    WHERE engine IS NOT NULL
    GROUP BY engine
),

loads AS (
    SELECT address, ratio(fsum(running_request_s), fsum(busy_s)) AS mean_concurrency FROM engines GROUP BY address
)

SELECT address, mean_tpot_ms, coalesce(rated_requests, 0) AS rated_requests, mean_e2e_ms, mean_concurrency
FROM speeds FULL JOIN loads USING (address)
ORDER BY mean_tpot_ms, address
