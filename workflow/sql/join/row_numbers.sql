-- One row per converted part that feeds the iteration.
SELECT path, list_sort(flatten(list(rows))) AS rows
FROM read_parquet($placement)
WHERE key = $key
GROUP BY path
