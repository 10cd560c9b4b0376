-- One row per group of records that states no iteration, with the name that it follows.
-- An id of the agent's own choosing may itself end like one of vLLM's suffixes, so each reading is tried in turn.
-- Reads: stated_groups, record_groups
WITH sent AS MATERIALIZED (
    SELECT DISTINCT id_key FROM record_groups WHERE id_key IS NOT NULL AND NOT is_engines
)

SELECT
    part, first_row, row_count, file_key, digest, zone_shift_s, first_tick, last_start_tick,
    CASE WHEN without_index_key IN (FROM sent) THEN without_index_key
        WHEN is_engines AND id_key IN (FROM sent) THEN id_key
        WHEN without_suffix_key IN (FROM sent) THEN without_suffix_key
        ELSE coalesce(app_key, id_key)
    END AS name
FROM stated_groups
WHERE iteration IS NULL
