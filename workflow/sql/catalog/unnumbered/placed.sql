-- One row per record of a request or trajectory, in a run with no iteration numbers: all is iteration 0.
SELECT part, row_in_part, file, row_hash, '0' AS key FROM stated
