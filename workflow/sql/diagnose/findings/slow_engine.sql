-- One row per slow engine. Engines that were slow together share the saving, by their excess decode time.
-- Reads: engine_verdicts, savings
WITH slow AS (
    SELECT
        *,
        request_s * (1 - 1 / slowdown) AS excess_s,
        saved_s['no_slow_engine'] * ratio(excess_s, sum(excess_s) OVER (PARTITION BY key)) AS cost_s
    FROM engine_verdicts JOIN savings USING (key)
    WHERE is_slow
)

SELECT
    address AS subject,
    10 AS tie_break,
    list(key ORDER BY position) AS keys,
    sum(cost_s) AS cost_s,
    exp(weighted_avg(ln(slowdown), comparison_weight)) AS slowdown,
    exp(weighted_avg(ln(compared_tpot_ms), comparison_weight)) AS tpot_ms,
    exp(weighted_avg(ln(compared_tpot_ms / slow.slowdown), comparison_weight)) AS peer_tpot_ms,
    sum(compared_requests) AS compared_requests
FROM slow
GROUP BY address
