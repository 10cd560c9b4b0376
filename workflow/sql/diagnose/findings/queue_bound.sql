-- At most one row: the iterations in which requests queued for want of capacity.
WITH bound AS (
    SELECT key, position, duration_s, savings.* EXCLUDE (key)
    FROM rollouts JOIN savings USING (key)
    WHERE queued_for_capacity_s >= $queue_bound_share * request_s AND request_s > 0
),

levels AS (
    SELECT running_when_queued, sum(queued_request_s) AS queued_s, max(peak_queued) AS peak_queued
    FROM verdicts SEMI JOIN bound USING (key)
    WHERE running_when_queued IS NOT NULL
    GROUP BY ALL
)

SELECT
    NULL AS subject,
    list(key ORDER BY position) AS keys,
    sum(capacity_s) AS cost_s,
    sum(queued_for_capacity_s) / sum(request_s) AS queued_share,
    (SELECT first(running_when_queued ORDER BY queued_s DESC, running_when_queued) FROM levels) AS running,
    (SELECT max(peak_queued) FROM levels) AS peak_queued,
    avg(duration_s) AS duration_s,
    avg(duration_s - queue_s) AS no_queue_s,
    avg(no_queue_floor_s) AS no_queue_floor_s
FROM bound
HAVING count(*) > 0
