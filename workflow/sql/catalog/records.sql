-- One row per converted record of the whole run, with where it is stored.
SELECT *, CAST(file_index AS INTEGER) AS part, CAST(file_row_number AS INTEGER) AS row_in_part
FROM read_parquet(getvariable('parts'), hive_partitioning = false)
