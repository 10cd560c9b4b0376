-- One row: the iteration's duration without each delay that is laid to single engines, as in what_ifs.sql.
WITH decoders AS (
    SELECT
        engine_key,
        tpot_ms * 1000 AS tpot_us,
        CASE WHEN seems_slow THEN slowdown ELSE 1 END AS slowed_by,
        -- With an even load it would have kept the fleet's pace, but for its own slowness.
        CASE WHEN seems_crowded OR queued_beside_room THEN greatest(0, 1 - fleet_pace * slowed_by) ELSE 0 END
            AS crowding_share
    FROM engines
),

admitters AS (
    SELECT
        engine_key AS prefill_key,
        CASE WHEN seems_crowded OR queued_beside_room THEN queued_beside_room_share END AS imbalance_share,
        seems_slow OR seems_crowded OR queued_beside_room AS is_suspect
    FROM engines
),

delays AS (
    SELECT
        max(end_us) AS end_us,
        sum(decode_us * (1 - 1 / slowed_by)) AS slow_engine_us,
        sum(coalesce(queue_us * imbalance_share, 0) + (llm_us - coalesce(queue_us, 0)) * crowding_share) AS imbalance_us,
        sum(CASE WHEN is_suspect IS NOT true THEN CAST(queue_us AS DOUBLE) END) AS queue_elsewhere_us,
        sum(CASE WHEN was_preempted
            THEN least(decode_us, greatest(0, whole_decode_us - tpot_us * (output_len - 1))) END) AS preemption_us
    FROM phases
    LEFT JOIN decoders USING (engine_key)
    LEFT JOIN admitters USING (prefill_key)
    GROUP BY chain
)

SELECT
    max(end_us - coalesce(slow_engine_us, 0)) AS without_slow_engine_us,
    max(end_us - coalesce(imbalance_us, 0)) AS without_imbalance_us,
    max(end_us - coalesce(queue_elsewhere_us, 0)) AS without_queue_elsewhere_us,
    max(end_us - coalesce(preemption_us, 0)) AS without_preemption_us
FROM delays
