-- One row per group of records that states an iteration, with the one that its trajectory is given.
-- Reads: stated_groups, passages, trajectory_owners, passage_iterations
SELECT stated_groups.*, iteration_no
FROM stated_groups
JOIN passages USING (passage_key)
JOIN trajectory_owners USING (passage_no, app_key)
JOIN passage_iterations ON passage_iterations.passage_no = owner_no
WHERE stated_groups.iteration IS NOT NULL
