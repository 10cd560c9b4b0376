-- One row per record of a doubted group, in the shape of a group of one.
-- Reads: doubted_groups, records, files
SELECT
    part, row_in_part AS first_row, file_key, name, source, step, row_hash,
    CAST(hash(row_hash, records.file) >> 24 AS BIGINT) AS digest,
    iteration_from IS NOT DISTINCT FROM 'markers' AS is_logged,
    kind IN ('step', 'llm', 'engine') AND coalesce(step, 0) = 0 AND retry IS NULL AND role IS DISTINCT FROM 'd'
        AS is_first_call,
    kind = 'engine' AND finish_tick IS NULL AS is_unfinished,
    tick + zone_shift_s AS first_tick,
    tick + zone_shift_s AS last_start_tick,
    last_tick + zone_shift_s AS last_tick
FROM (SELECT *, unnest(range(first_row, first_row + row_count)) AS row_in_part FROM doubted_groups)
JOIN (SELECT file_key, iteration_from FROM files) USING (file_key)
JOIN records USING (part, row_in_part)
