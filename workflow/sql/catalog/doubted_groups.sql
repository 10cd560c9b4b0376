-- One row per group whose records must be placed one by one: some record of its name lies outside the name's use.
-- Reads: groups_placed_by_name
FROM groups_placed_by_name AS candidate
SEMI JOIN (SELECT DISTINCT name FROM groups_placed_by_name WHERE iteration_no IS NULL) AS doubted
    ON candidate.name IS NOT DISTINCT FROM doubted.name
