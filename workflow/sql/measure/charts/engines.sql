-- One row per engine, in order: what the report lists under its load.
-- Reads: engines
SELECT
    key_no, engine_key, address, requests, output_tokens, preemptions,
    round(COLUMNS('^(idle_share|idle_from_s|slowdown)$'), 2)
FROM engines
ORDER BY key_no, address
