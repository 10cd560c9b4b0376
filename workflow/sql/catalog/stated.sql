-- One row per record of a request or trajectory, with the iteration that its own file states, if any.
SELECT
    part, row_in_part, source, records.file, kind, app_id, step, raw_id, match_key, alias, row_hash,
    kind IN ('step', 'llm', 'engine') AND coalesce(step, 0) = 0 AND retry IS NULL AND role IS DISTINCT FROM 'd'
        AS is_first_call,
    kind = 'engine' AND finish_tick IS NULL AS is_unfinished,
    tick + CASE WHEN assumed_zone IS NULL THEN 0 ELSE coalesce(shift_s, 0) END AS tick,
    last_tick + CASE WHEN assumed_zone IS NULL THEN 0 ELSE coalesce(shift_s, 0) END AS last_tick,
    -- A reward line follows its trajectory's last line, perhaps past a marker.
    CASE WHEN app_id IS NOT NULL AND kind != 'reward' THEN coalesce(segment.iteration, records.iteration) END AS iteration,
    coalesce(segment.start, records.episode, 0) AS episode
FROM records
LEFT JOIN zone_shifts USING (file)
LEFT JOIN segment_blocks AS segment
    ON segment.file = records.file AND block = position >> 20 AND position >= start AND position < stop
WHERE kind NOT IN ('begin_marker', 'end_marker', 'step_marker')
