-- At most one row: the iterations with preemptions. Its subject is an engine that had nearly all, if any did.
WITH hit AS (
    SELECT key, position, sum(preemptions) AS preempted, sum(requests) AS requests
    FROM verdicts
    WHERE preemptions IS NOT NULL
    GROUP BY ALL
    HAVING preempted >= greatest(2, $preemption_share * sum(requests))
),

engines AS (
    SELECT address, sum(preemptions) AS preempted FROM verdicts SEMI JOIN hit USING (key) GROUP BY address
)

SELECT
    (SELECT min(address) FROM engines WHERE preempted >= greatest(5, 0.8 * (SELECT sum(preempted) FROM hit))) AS subject,
    list(key ORDER BY position) AS keys,
    sum(preemption_s) AS cost_s,
    sum(preempted) AS preempted,
    sum(requests) AS requests
FROM hit JOIN savings USING (key)
HAVING count(*) > 0
