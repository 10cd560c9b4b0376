-- One row per trajectory: the published table. Its phases, before_start among them, add up to end_s.
-- One that has no timed request has no times.
WITH sizes AS (
    SELECT
        app_id,
        min(prompt_group) AS prompt_group,
        count(*) AS steps,
        CAST(sum(prompt_len) AS BIGINT) AS prompt_tokens,
        CAST(sum(output_len) AS BIGINT) AS output_tokens
    FROM measured
    WHERE app_id IS NOT NULL AND is_surplus IS NOT true
    GROUP BY app_id
),

times AS (
    SELECT
        chain, start_us, end_us, route_us, queue_us, prefill_us, decode_us, llm_unsplit_us, env_us,
        -- The tail is what ends after 90% of the trajectories, rounded up, have.
        rank() OVER (ORDER BY end_us) > (9 * count(*) OVER () + 9) // 10 AS is_tail
    FROM chains
)

SELECT
    CAST($iteration AS BIGINT) AS iteration,
    CAST($attempt AS BIGINT) AS attempt,
    app_id, prompt_group, trajectory_id,
    seconds(start_us) AS start_s,
    seconds(end_us) AS end_s,
    seconds(end_us - start_us) AS duration_s,
    seconds(start_us) AS before_start_s,
    seconds(route_us) AS route_s,
    seconds(queue_us) AS queue_s,
    seconds(prefill_us) AS prefill_s,
    seconds(decode_us) AS decode_s,
    seconds(llm_unsplit_us) AS llm_unsplit_s,
    seconds(env_us) AS env_s,
    seconds(end_us - start_us - route_us - queue_us - prefill_us - decode_us - llm_unsplit_us - env_us) AS other_s,
    coalesce(steps, 0) AS steps,
    prompt_tokens, output_tokens, terminal_reason, reward,
    coalesce(app_id = CAST($critical_app_id AS VARCHAR), false) AS is_critical,
    coalesce(is_tail, false) AS is_tail
FROM sizes
FULL JOIN outcomes USING (app_id)
LEFT JOIN times ON chain = hash(app_id)
ORDER BY app_id
