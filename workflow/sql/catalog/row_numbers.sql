-- One row per iteration and converted part that feeds it, sorted for look-up by iteration.
-- `rows` is NULL where the iteration has every row from the first to the last, as is usual.
WITH files AS (
    SELECT key, part, list_min(rows) AS first_row, list_max(rows) AS last_row, len(rows) AS row_count FROM placement
),

ranges AS (
    SELECT key, part, min(first_row) AS first_row, max(last_row) AS last_row, sum(row_count) AS row_count
    FROM files
    GROUP BY ALL
),

scattered AS (
    SELECT key, part, list_sort(flatten(list(rows))) AS rows
    FROM placement SEMI JOIN (FROM ranges WHERE row_count <= last_row - first_row) USING (key, part)
    GROUP BY ALL
)

SELECT key, getvariable('parts')[part + 1] AS path, first_row, last_row, rows
FROM ranges LEFT JOIN scattered USING (key, part)
ORDER BY key, part
