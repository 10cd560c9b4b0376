-- One row per group of records, as if each leading one stated its window to be its iteration.
-- Reads: unwindowed_groups, windows
SELECT unwindowed_groups.* REPLACE (window_no AS iteration) FROM unwindowed_groups LEFT JOIN windows USING (part, first_row)
