-- One row: the iteration's duration, as it was and without each cause of delay.
-- Every chain's end is worked out again, since another may become the last.
SELECT
    max(end_us) AS duration_us,
    max(end_us - route_us) AS without_route_us,
    max(end_us - queue_us) AS without_queue_us,
    max(end_us - env_us) AS without_env_us,
    max(end_us - env_over_p95_us) AS without_env_over_p95_us,
    max(end_us - coalesce(cache_miss_us, 0)) AS without_cache_miss_us,
    max(end_us - coalesce(length_cap_us, 0)) AS without_length_cap_us
FROM chains
