-- One row per iteration and converted part that feeds it.
-- `rows` is NULL where the iteration has every row from the first to the last, as is usual.
-- Reads: placed, keys
WITH ranges AS (
    SELECT
        iteration_no, part,
        min(first_row) AS first_row, max(first_row + row_count - 1) AS last_row, sum(row_count) AS row_count
    FROM placed
    GROUP BY ALL
),

scattered AS (
    SELECT iteration_no, part, list_sort(flatten(list(range(first_row, first_row + row_count)))) AS rows
    FROM placed SEMI JOIN (FROM ranges WHERE row_count <= last_row - first_row) USING (iteration_no, part)
    GROUP BY ALL
)

SELECT key, format($part_path, part) AS path, first_row, last_row, rows
FROM ranges JOIN keys USING (iteration_no) LEFT JOIN scattered USING (iteration_no, part)
ORDER BY key, path
