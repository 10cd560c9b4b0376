-- One row per distinct cleaned text, and one for the null prompt if no file has it: the published table.
-- Reads: strings, text_counts
WITH texts AS (
    SELECT text FROM strings
    UNION
    SELECT $null_prompt WHERE $null_prompt IS NOT NULL
)

SELECT
    text,
    coalesce(count, 0) AS count,
    coalesce(hashes, []) AS hashes,
    text IS NOT DISTINCT FROM $null_prompt AS is_null_prompt
FROM texts LEFT JOIN text_counts ON md5_number(text) = text_digest
ORDER BY text
