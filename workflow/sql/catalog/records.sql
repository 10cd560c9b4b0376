-- One row per record of the attached parts, with where it is stored.
-- Reads: the variable parts
SELECT *, CAST(parse_filename(filename, true) AS BIGINT) AS part, file_row_number AS row_in_part
FROM read_parquet(getvariable('parts'), hive_partitioning = false)
