-- One row: a tick of the run's own clock.
-- Reads: record_groups
SELECT usual(first_tick) AS usual_tick FROM record_groups
