-- One row per request of a trajectory that was canceled, with the time of that.
-- Reads: joined, outcomes
SELECT row_no, outcomes.canceled_tick
FROM joined JOIN outcomes USING (key_no, app_id)
WHERE outcomes.canceled_tick IS NOT NULL
