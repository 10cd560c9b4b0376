-- One row per iteration and converted part that feeds it.
-- `rows` is NULL where the iteration has every row from the first to the last, as is usual.
-- Reads: placed
WITH ranges AS (
    SELECT
        iteration_no, part,
        min(first_row) AS first_row, max(first_row + row_count - 1) AS last_row, sum(row_count) AS row_count
    FROM placed
    GROUP BY ALL
),

scattered AS (
    SELECT placed.iteration_no, placed.part, list_sort(flatten(list(range(first_row, first_row + row_count)))) AS rows
    FROM placed SEMI JOIN (FROM ranges WHERE row_count <= last_row - first_row) AS gapped
        ON placed.iteration_no IS NOT DISTINCT FROM gapped.iteration_no AND placed.part = gapped.part
    GROUP BY ALL
)

SELECT
    coalesce($keys[ranges.iteration_no + 1], $unplaced) AS key,
    format($part_path, ranges.part) AS path,
    first_row, last_row, rows
FROM ranges
LEFT JOIN scattered ON scattered.iteration_no IS NOT DISTINCT FROM ranges.iteration_no AND scattered.part = ranges.part
ORDER BY key, path
