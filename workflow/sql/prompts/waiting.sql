-- One row for the run: the share of the rollouts that their last trajectory waited to be served.
-- Unknown where much of its time is in calls that can't be split, as queues may hide in those.
-- Reads: trajectories
SELECT CASE WHEN sum(micros(llm_unsplit_s)) <= 0.1 * sum(micros(end_s))
    THEN round(ratio(sum(micros(list_sum([before_start_s, route_s, queue_s]))), sum(micros(end_s))), 4)
END AS critical_wait_share
FROM trajectories
WHERE is_critical
