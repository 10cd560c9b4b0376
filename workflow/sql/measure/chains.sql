-- One row per chain: its time by phase, and the microseconds that each change to its requests would spare it.
-- Reads: timeline, span, phase_totals, preemptions, workload
WITH limits AS (
    SELECT
        key_no, chain,
        min(request_no) AS request_no,
        min(start_us - first_us) AS start_us,
        max(end_us - first_us) AS end_us,
        bool_or(env_start_us IS NOT NULL AND env_end_us IS NULL) AS has_unended_tool_call
    FROM timeline JOIN span USING (key_no)
    WHERE trajectory_key IS NOT NULL OR NOT has_trajectories
    GROUP BY key_no, chain
),

totals AS (
    SELECT key_no, chain, CAST(sum(COLUMNS('_us$')) AS DOUBLE) FROM phase_totals GROUP BY key_no, chain
),

preempted AS (
    SELECT key_no, chain, stable_sum(preemption_us) AS preemption_us FROM preemptions GROUP BY key_no, chain
)

SELECT
    key_no, iteration, attempt, chain, request_no, start_us, end_us, preemption_us,
    -- A phase that none of its requests shows is unknown. Where others call tools, no call means no time.
    CASE WHEN routed_requests > 0 THEN route_us END AS route_us,
    queue_us, prefill_us, decode_us,
    coalesce(llm_unsplit_us, 0) AS llm_unsplit_us,
    CASE WHEN tool_calls > 0 AND NOT has_unended_tool_call THEN coalesce(env_us, 0) END AS env_us,
    env_over_p95_us, unseen_us,
    CASE WHEN has_unended_tool_call THEN end_us - start_us END AS unseen_env_us,
    switch_prefill_us * (1 - 1 / greatest(1, switch_prefill_ratio)) AS cache_miss_us,
    longest_decodes_us * (1 - mean_shorter_reply / longest_reply) AS length_cap_us,
    -- Requests are in the order of their app_id, which so breaks a tie.
    row_number() OVER (PARTITION BY key_no ORDER BY end_us DESC, request_no) AS from_last,
    -- The tail is what ends after 90% of the chains, rounded up, have.
    rank() OVER (PARTITION BY key_no ORDER BY end_us) > (9 * count(*) OVER (PARTITION BY key_no) + 9) // 10 AS is_tail
FROM limits
JOIN workload USING (key_no)
LEFT JOIN totals USING (key_no, chain)
LEFT JOIN preempted USING (key_no, chain)
ORDER BY key_no, from_last
