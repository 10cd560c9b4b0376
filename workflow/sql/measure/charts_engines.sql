-- One row per engine: what the report lists under its load.
SELECT
    engine_key, address, requests, output_tokens, preemptions, round(idle_share, 2) AS idle_share,
    round(idle_from_s, 2) AS idle_from_s, round(slowdown, 2) AS slowdown
FROM engines
ORDER BY address
