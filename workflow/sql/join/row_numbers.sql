-- One row per converted part that feeds the iteration.
SELECT path, first_row, last_row, rows FROM read_parquet($placement) WHERE key = $key
