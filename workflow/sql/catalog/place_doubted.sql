-- Add a row to `placed` for each doubted record. One that belongs to no iteration has none there.
-- Reads: records_placed_by_name, records_placed_by_time
INSERT INTO placed
SELECT iteration_no, part, first_row, 1, file_key, digest FROM records_placed_by_name WHERE iteration_no IS NOT NULL
UNION ALL
SELECT iteration_no, part, first_row, 1, file_key, digest FROM records_placed_by_time
