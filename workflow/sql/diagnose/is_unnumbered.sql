-- One row: whether the run seems to be several rollouts with no iteration numbers to part them.
-- Reads: rollouts
-- A change would then seem to shorten only the last of them, so no finding's cost can be told.
SELECT count(*) = 1 AND bool_and(iteration = 0 AND is_staggered) AS is_unnumbered FROM rollouts
