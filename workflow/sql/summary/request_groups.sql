-- One row per iteration, engine, status and TPOT category: all that the totals below need, in one pass.
SELECT
    iteration, attempt, engine, status, tpot_category,
    count(*) AS requests,
    count(tpot_ms) AS rated_requests,
    fsum(tpot_ms) AS tpot_ms,
    fsum(e2e_ms) FILTER (tpot_ms IS NOT NULL) AS rated_e2e_ms,
    count(e2e_ms) FILTER (tpot_ms IS NOT NULL) AS rated_e2e_count,
    sum(output_len) FILTER (e2e_ms IS NOT NULL) AS output_tokens,
    min(finish_tick - clock_offset_s - e2e_ms / 1000) AS first_tick,
    max(finish_tick - clock_offset_s) AS last_tick
FROM requests
GROUP BY ALL
ORDER BY ALL
