-- One row per engine id that vLLM derived from an id of the agent's own choosing.
-- Such an id may itself end like one of vLLM's suffixes, so each reading is tried in turn.
-- Reads: records
WITH sent AS (
    SELECT DISTINCT key_no, match_key FROM records WHERE key_no IN $key_nos AND kind != 'engine' AND match_key IS NOT NULL
),

seen AS (
    SELECT DISTINCT key_no, raw_id, match_key, regexp_replace(match_key, '-[0-9a-f]{8}$', '') AS without_random_suffix
    FROM records
    WHERE key_no IN $key_nos AND kind = 'engine' AND match_key IS NOT NULL
),

readings AS (
    SELECT
        key_no, raw_id,
        unnest([
            CASE WHEN regexp_matches(raw_id, '^(\d+_)?cmpl-')
                THEN regexp_replace(without_random_suffix, '-\d+$', '') END,
            match_key,
            without_random_suffix
        ]) AS match_key,
        unnest([1, 2, 3]) AS preference
    FROM seen
)

SELECT key_no, raw_id, arg_min(match_key, preference) AS sent_key
FROM readings SEMI JOIN sent USING (key_no, match_key)
GROUP BY key_no, raw_id
