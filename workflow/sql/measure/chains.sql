-- One row per chain: its time by phase, and the microseconds that each change to its requests would spare it.
-- Reads: timeline, span, phase_totals, intervals, engines, workload
WITH limits AS (
    SELECT
        key_no, chain,
        min(request_no) AS request_no,
        min(start_us - first_us) AS start_us,
        max(end_us - first_us) AS end_us
    FROM timeline JOIN span USING (key_no)
    WHERE trajectory_key IS NOT NULL OR NOT has_trajectories
    GROUP BY key_no, chain
),

totals AS (
    SELECT key_no, chain, CAST(sum(COLUMNS('_us$')) AS DOUBLE) FROM phase_totals GROUP BY key_no, chain
),

preemptions AS (
    SELECT
        key_no, chain,
        stable_sum(least(own_us, greatest(0, to_us - from_us - tpot_ms * 1000 * (output_len - 1)))) AS preemption_us
    FROM intervals LEFT JOIN engines USING (key_no, engine_key)
    WHERE phase = 'decode' AND status = 'preempted'
    GROUP BY key_no, chain
)

SELECT
    key_no, iteration, attempt, chain, request_no, start_us, end_us, preemption_us,
    coalesce(COLUMNS('^(route|queue|prefill|decode|llm_unsplit|env|env_over_p95)_us$'), 0),
    switch_prefill_us * (1 - 1 / greatest(1, switch_prefill_ratio)) AS cache_miss_us,
    longest_decodes_us * (1 - mean_shorter_reply / longest_reply) AS length_cap_us,
    -- Requests are in the order of their app_id, which so breaks a tie.
    row_number() OVER (PARTITION BY key_no ORDER BY end_us DESC, request_no) AS from_last,
    -- The tail is what ends after 90% of the chains, rounded up, have.
    rank() OVER (PARTITION BY key_no ORDER BY end_us) > (9 * count(*) OVER (PARTITION BY key_no) + 9) // 10 AS is_tail
FROM limits
JOIN workload USING (key_no)
LEFT JOIN totals USING (key_no, chain)
LEFT JOIN preemptions USING (key_no, chain)
ORDER BY key_no, from_last
