-- One row: a tick of the run's own clock. Other clocks mostly count from a boot, and so give lower ticks.
-- Reads: record_groups
SELECT quantile_disc(first_tick, 0.75) AS usual_tick FROM record_groups
