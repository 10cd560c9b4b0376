-- One row per iteration, engine and change that its verdict calls for: the seconds that the engine cost.
-- That is what mending it alone would save. But engines that are equally at fault hide each other: where none
-- alone would give half of what mending them all would, they share that saving by their excess time.
-- Reads: engine_verdicts, savings, subject_savings
WITH convicted AS (
    SELECT key, address AS subject, 'no_slow_engine' AS change, slowdown AS severity, request_s * (1 - 1 / slowdown) AS excess_s
    FROM engine_verdicts WHERE is_slow
    UNION ALL
    SELECT key, address, 'no_imbalance', request_s, request_s FROM engine_verdicts WHERE is_overloaded
)

SELECT
    key, subject AS address, change, own_method,
    own_saved_s AS alone_s,
    saved_s[change] AS together_s,
    count(*) OVER same_fault > 1 AS has_company,
    max(severity) OVER same_fault <= 1.2 * min(severity) OVER same_fault AND 2 * max(alone_s) OVER same_fault < together_s AS is_shared,
    if(is_shared, together_s * ratio(excess_s, sum(excess_s) OVER same_fault), alone_s) AS cost_s
FROM convicted JOIN savings USING (key) LEFT JOIN subject_savings USING (key, subject, change)
WINDOW same_fault AS (PARTITION BY key, change)
