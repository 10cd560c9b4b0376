-- One row per iteration and run of rows that a converted part has for it.
-- Reads: the catalog's placement file
SELECT list_position($keys, key) - 1 AS key_no, path, first_row, last_row, rows
FROM read_parquet($placement)
WHERE key IN $keys
