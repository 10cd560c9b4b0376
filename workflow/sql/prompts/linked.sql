-- One row per timed trajectory, with its prompt if the table has it. A prompt goes by its first hash.
-- Reads: prompts, trajectories
WITH spellings AS (
    SELECT unnest(hashes) AS hash, hashes[1] AS prompt FROM prompts
),

timed AS (
    SELECT
        iteration, attempt, app_id, trajectory_id, is_tail, is_critical,
        micros(duration_s) AS duration_us,
        -- The trainer writes zeros where there is no user message.
        nullif(nullif(regexp_extract(lower(trajectory_id), '^[0-9a-f]{32}'), ''), repeat('0', 32)) AS hash
    FROM trajectories
    WHERE duration_s IS NOT NULL
)

SELECT * FROM timed LEFT JOIN spellings USING (hash)
