-- One row per iteration, with all that its join depends on.
SELECT
    key,
    CAST(sum(len(rows)) AS BIGINT) AS records,
    CAST(sum(digest) AS VARCHAR) AS digest,
    coalesce(list_sort(list(DISTINCT {file: file, shift_s: shift_s}) FILTER (is_confirmed)), []) AS zone_shifts
FROM placement LEFT JOIN zone_shifts USING (file)
GROUP BY key
