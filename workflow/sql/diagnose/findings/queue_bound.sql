-- At most one row: the iterations in which requests queued for want of capacity.
-- Reads: engine_verdicts, fleets, rollouts, savings
WITH bound AS (
    FROM rollouts JOIN fleets USING (key) JOIN savings USING (key)
    WHERE queued_for_capacity_s >= $queue_bound_share * request_s AND request_s > 0
),

levels AS (
    SELECT running_when_queued, sum(queued_request_s) AS queued_s, max(peak_queued) AS peak_queued
    FROM engine_verdicts SEMI JOIN bound USING (key)
    WHERE running_when_queued IS NOT NULL
    GROUP BY ALL
)

SELECT
    NULL AS subject,
    30 AS tie_break,
    list(key ORDER BY position) AS keys,
    sum(saved_s['enough_capacity']) AS cost_s,
    main_method(method['enough_capacity']) AS cost_method,
    sum(queued_for_capacity_s) / sum(request_s) AS queued_share,
    (SELECT first(running_when_queued ORDER BY queued_s DESC, running_when_queued) FROM levels) AS running,
    (SELECT max(peak_queued) FROM levels) AS peak_queued,
    avg(duration_s) AS duration_s,
    CASE WHEN count(what_if_s['no_queue']) = count(*) THEN avg(what_if_s['no_queue']) END AS no_queue_s,
    CASE WHEN count(no_queue_floor_s) = count(*) THEN avg(no_queue_floor_s) END AS no_queue_floor_s
FROM bound
HAVING count(*) > 0
