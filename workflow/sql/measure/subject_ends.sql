-- One row per tool, and per engine that preempted, in order: when the iteration would end without its delay alone.
-- Reads: intervals, tools, preemptions, chains
WITH delays AS (
    SELECT key_no, 'no_env' AS change, tool AS subject, chain, CAST(sum(own_us) AS DOUBLE) AS delay_us
    FROM intervals SEMI JOIN tools USING (key_no, tool)
    WHERE phase = 'env'
    GROUP BY key_no, tool, chain
    UNION ALL
    SELECT key_no, 'no_preemption', address, chain, preemption_us FROM preemptions WHERE address IS NOT NULL
)

SELECT key_no, change, subject, max(end_us - coalesce(delay_us, 0)) AS end_us
FROM (SELECT DISTINCT key_no, change, subject FROM delays)
JOIN chains USING (key_no)
LEFT JOIN delays USING (key_no, change, subject, chain)
GROUP BY key_no, change, subject
ORDER BY key_no, change, subject
