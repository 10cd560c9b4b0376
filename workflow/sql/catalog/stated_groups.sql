-- One row per group of records, in the right time zone, with the iteration that its own file states, if any.
-- A passage is one file's account of one iteration: all of the file, or the part that begins at `passage`.
-- Reads: record_groups, segments, zone_shifts, files, run_clock
WITH marked AS (
    FROM record_groups WHERE position IS NULL
    UNION ALL
    SELECT logged.* REPLACE (
        if(can_state_iteration, coalesce(segment.iteration, logged.iteration), NULL) AS iteration,
        coalesce(start, passage) AS passage
    )
    FROM (FROM record_groups WHERE position IS NOT NULL) AS logged
    ASOF LEFT JOIN (SELECT hash(source, file) AS file_key, start, iteration FROM segments) AS segment
        ON segment.file_key = logged.file_key AND position >= start
),

shifted AS (
    SELECT marked.*, if(has_assumed_zone, coalesce(shift_s, 0), 0) AS zone_shift_s
    FROM marked LEFT JOIN (SELECT file_key, shift_s FROM zone_shifts JOIN files USING (file)) USING (file_key)
)

SELECT
    * REPLACE (
        if_near(first_tick + zone_shift_s, usual_tick, a_year()) AS first_tick,
        if_near(last_start_tick + zone_shift_s, usual_tick, a_year()) AS last_start_tick,
        if_near(last_tick + zone_shift_s, usual_tick, a_year()) AS last_tick
    ),
    hash(file_key, iteration, passage) AS passage_key
FROM shifted CROSS JOIN run_clock
