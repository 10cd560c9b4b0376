-- One row per record of a file with no time zone, moved to the zone that the agent's other files show.
-- The router's own lines give epoch seconds, which stand.
-- Reads: records
SELECT
    row_no,
    COLUMNS('^((vllm|env)_(start|end)_|logged_)?tick$') + shift_s,
    COLUMNS(['route_tick', 'end_time']) + if(kind IN ('route', 'route_end'), 0, shift_s),
    CAST(NULL AS VARCHAR) AS assumed_zone
FROM records JOIN (SELECT unnest($shifts, recursive := true)) USING (key_no, file)
WHERE assumed_zone IS NOT NULL
