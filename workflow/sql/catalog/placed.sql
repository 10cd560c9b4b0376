-- One row per group of records that its file or its name places.
-- Reads: groups_placed_by_file, groups_placed_by_name, doubted_groups
SELECT iteration_no, part, first_row, row_count, file_key, digest FROM groups_placed_by_file
UNION ALL
SELECT iteration_no, part, first_row, row_count, file_key, digest
FROM groups_placed_by_name ANTI JOIN doubted_groups USING (part, first_row)
