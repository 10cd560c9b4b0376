-- One row per converted part that holds a doubted group.
-- Reads: doubted_groups
SELECT DISTINCT part FROM doubted_groups ORDER BY part
