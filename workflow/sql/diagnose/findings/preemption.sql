-- At most one row: the iterations with preemptions. Its subject is an engine that had nearly all, if any did.
-- Reads: engine_verdicts, savings
WITH hit AS (
    SELECT key, position, sum(preemptions) AS preempted, sum(requests) AS requests
    FROM engine_verdicts
    WHERE preemptions IS NOT NULL
    GROUP BY ALL
    HAVING preempted >= greatest(2, $preemption_share * sum(requests))
),

engines AS (
    SELECT address, sum(preemptions) AS preempted FROM engine_verdicts SEMI JOIN hit USING (key) GROUP BY address
)

SELECT
    (SELECT min(address) FROM engines WHERE preempted >= greatest(5, 0.8 * (SELECT sum(preempted) FROM hit))) AS subject,
    60 AS tie_break,
    list(key ORDER BY position) AS keys,
    sum(saved_s['no_preemption']) AS cost_s,
    sum(preempted) AS preempted,
    sum(requests) AS requests
FROM hit JOIN savings USING (key)
HAVING count(*) > 0
