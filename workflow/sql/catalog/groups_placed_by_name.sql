-- One row per group of records that states no iteration. It has none yet if it lies outside its name's use.
-- Reads: nearest_uses
SELECT part, first_row, row_count, file_key, digest, zone_shift_s, name, if(is_within, iteration_no, NULL) AS iteration_no
FROM nearest_uses
