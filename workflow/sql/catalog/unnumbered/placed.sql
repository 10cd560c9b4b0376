-- One row per group of records, in a small run with no iteration numbers: all belong to the one iteration.
-- Reads: record_groups
SELECT 0 AS iteration_no, part, first_row, row_count, file_key, digest FROM record_groups
