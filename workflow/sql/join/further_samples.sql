-- One row per sequence that a request asked for besides the last to finish, which stands for the request.
-- Reads: records
SELECT DISTINCT key_no, row_hash
FROM records
WHERE key_no IN $key_nos AND has_record_per_sequence AND (is_sample OR sample IS NOT NULL)
QUALIFY dense_rank() OVER (
    PARTITION BY key_no, app_id, step, match_key, role, retry, add_tick ORDER BY finish_tick DESC NULLS LAST, row_hash
) > 1
