-- One row per iteration, with all that its join depends on. The digest ignores the records' order.
-- Reads: placed, zone_shifts, files
SELECT
    iteration_no,
    CAST(sum(records) AS BIGINT) AS records,
    -- Half of a join's memory goes by its records, and half by the requests that each source tells of.
    CAST(sum(records + records // records_per_request) // 2 AS BIGINT) AS size,
    CAST(sum(digest) AS VARCHAR) AS digest,
    coalesce(list_sort(list(DISTINCT {file: file, shift_s: shift_s}) FILTER (is_confirmed)), []) AS zone_shifts
FROM (SELECT iteration_no, file_key, sum(row_count) AS records, sum(digest) AS digest FROM placed GROUP BY ALL)
JOIN files USING (file_key)
LEFT JOIN zone_shifts USING (file)
GROUP BY iteration_no
