SELECT
    CAST($iteration AS BIGINT) AS iteration, CAST($attempt AS BIGINT) AS attempt,
    chain, end_us, route_us, queue_us, env_us, env_over_p95_us, cache_miss_us, length_cap_us, preemption_us
FROM chains JOIN (
    SELECT chain, sum(CASE WHEN was_preempted
        THEN least(decode_us, greatest(0, whole_decode_us - tpot_ms * 1000 * (output_len - 1))) END) AS preemption_us
    FROM phases LEFT JOIN engines USING (engine_key) GROUP BY chain
) USING (chain)
ORDER BY chain
