-- One row for the run: how many trajectories name a prompt, and how many of those the table has.
-- Reads: linked
SELECT
    count(*) AS total,
    count(hash) AS with_hash,
    count(prompt) AS linked,
    min(trajectory_id) FILTER (hash IS NOT NULL AND prompt IS NULL) AS unlinked_example
FROM linked
