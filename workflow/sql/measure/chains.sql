-- One row per chain: its time by phase, and the microseconds that each change to its requests would spare it.
SELECT
    chain,
    min(start_us) AS start_us,
    max(end_us) AS end_us,
    coalesce(sum(CAST(COLUMNS('^(route|queue|prefill|decode|llm_unsplit|env)_us$') AS DOUBLE)), 0),
    coalesce(sum(CAST(least(env_us, greatest(0, whole_env_us - CAST($env_p95_us AS BIGINT))) AS DOUBLE)), 0)
        AS env_over_p95_us,
    sum(CASE WHEN changed_engine THEN prefill_us * (1 - 1 / greatest(1, CAST($switch_prefill_ratio AS DOUBLE))) END)
        AS cache_miss_us,
    sum(CASE WHEN output_len = CAST($longest_reply AS BIGINT)
        THEN coalesce(decode_us, llm_us) * (1 - CAST($mean_shorter_reply AS DOUBLE) / output_len) END) AS length_cap_us
FROM phases
GROUP BY chain
