-- One row per passage: one file's account of one iteration.
-- Reads: stated_groups, files
SELECT *, CAST(row_number() OVER (ORDER BY iteration, file, passage, source) AS INTEGER) AS passage_no
FROM (SELECT DISTINCT passage_key, file_key, iteration, passage FROM stated_groups WHERE iteration IS NOT NULL)
JOIN files USING (file_key)
