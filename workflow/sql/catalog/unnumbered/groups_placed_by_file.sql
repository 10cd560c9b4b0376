-- One row per leading group. The others follow these, as they follow those that state an iteration.
-- Reads: stated_groups
SELECT part, first_row, row_count, file_key, digest, app_key, alias_key, first_tick, last_tick, iteration AS iteration_no
FROM stated_groups
WHERE iteration IS NOT NULL
