-- One row per chain: its time by phase, and the microseconds that each change would spare it.
-- A figure is NULL if no request of the chain shows it.
WITH decoders AS (
    SELECT
        engine_key,
        tpot_ms * 1000 AS tpot_us,
        CASE WHEN seems_slow THEN slowdown ELSE 1 END AS slowed_by,
        -- With an even load it would have kept the fleet's pace, but for its own slowness.
        CASE WHEN seems_crowded OR queued_beside_room THEN greatest(0, 1 - fleet_pace * slowed_by) ELSE 0 END
            AS crowding_share
    FROM engine_figures
),

admitters AS (
    SELECT
        engine_key AS prefill_key,
        CASE WHEN seems_crowded OR queued_beside_room THEN queued_beside_room_share END AS imbalance_share,
        seems_slow OR seems_crowded OR queued_beside_room AS is_suspect
    FROM engine_figures
)

SELECT
    chain,
    min(start_us) AS start_us,
    max(end_us) AS end_us,
    CAST(sum(COLUMNS('^(route|queue|prefill|decode|llm_unsplit|env)_us$')) AS BIGINT),
    CAST(sum(least(env_us, greatest(0, whole_env_us - CAST($env_p95_us AS BIGINT)))) AS BIGINT) AS env_over_p95_us,
    sum(decode_us * (1 - 1 / slowed_by)) AS slow_engine_us,
    sum(
        coalesce(queue_us * imbalance_share, 0) + (llm_us - coalesce(queue_us, 0)) * crowding_share
    ) AS imbalance_us,
    sum(CASE WHEN NOT is_suspect THEN queue_us END) AS queue_elsewhere_us,
    sum(CASE WHEN was_preempted AND tpot_us * output_len IS NOT NULL
        THEN least(decode_us, greatest(0, whole_decode_us - tpot_us * (output_len - 1))) END) AS preemption_us,
    sum(CASE WHEN changed_engine AND CAST($switch_prefill_ratio AS DOUBLE) > 1
        THEN prefill_us * (1 - 1 / CAST($switch_prefill_ratio AS DOUBLE)) END) AS cache_miss_us,
    sum(CASE WHEN output_len = CAST($longest_reply AS BIGINT)
        THEN coalesce(decode_us, llm_us) * (1 - ratio(CAST($mean_shorter_reply AS DOUBLE), output_len)) END) AS length_cap_us
FROM phases
LEFT JOIN decoders USING (engine_key)
LEFT JOIN admitters USING (prefill_key)
GROUP BY chain
