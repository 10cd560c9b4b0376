-- One row per log segment and mebibyte that it touches, so that an equality join finds a line's segment.
-- As a table its size is known, so DuckDB hashes it and not the run's records.
WITH log_lengths AS (
    SELECT file, max(position) AS last_position FROM records WHERE source = 'log' GROUP BY file
)

SELECT *, unnest(range(start >> 20, (least(stop, last_position) >> 20) + 1)) AS block
FROM segments JOIN log_lengths USING (file)
