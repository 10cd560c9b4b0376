-- One row per iteration: what decides whether it can be replayed.
-- Reads: rollouts
SELECT key, start_tick, duration_s, holds_several_rollouts, seems_unfinished FROM rollouts ORDER BY position
