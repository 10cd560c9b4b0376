-- One row per engine and iteration: whether it was slow, and whether it had too much of the load.
-- Reads: rollouts
-- A suspect is convicted if the iteration alone rules out chance, or if the whole run does.
WITH figures AS (
    SELECT key, position, timed_trajectories, unnest(engines, recursive := true) FROM rollouts
),

suspected AS (
    SELECT
        *,
        requests >= $load_imbalance_ratio * peer_requests AND request_s >= $load_imbalance_ratio * peer_request_s
            AS seems_crowded,
        -- A crowded engine meets its peers' loads only late, with longer contexts, so its threshold is stricter.
        slowdown >= $slow_engine_ratio ** if(seems_crowded, 1.5, 1) AS seems_slow,
        queued_beside_room_share * queued_request_s >= $load_imbalance_queue_share * request_s
            AND queued_request_s / requests >= 2 * $load_imbalance_ratio * peer_queued_s / peer_requests
            -- Among few requests one chance burst makes such a share, so the wait must also be long.
            AND (requests >= 50 OR queued_request_s >= 1.5 * peer_request_s)
            AS queued_beside_room,
        -- Requests of one batch are not independent, so very little noise is not believed.
        greatest(0.05, coalesce(tpot_noise, 0.3)) AS noise,
        -- The router's choices that went to this engine. Where trajectories stay put, each is one choice.
        CASE WHEN all_assignments <= 1.2 * timed_trajectories THEN assignments
            ELSE all_assignments * requests / (requests + peer_requests * (engines - 1)) END AS chosen,
        all_assignments / engines AS fair
    FROM figures
),

whole_run AS (
    SELECT
        address,
        pooled_z(ln(slowdown), comparison_weight, noise) >= 3
            AND sum(comparison_weight) >= 2
            AND sum(comparison_weight * ln(slowdown)) >= sum(comparison_weight) * ln($slow_engine_ratio)
            AND sum(comparison_weight * slower_share) >= 0.75 * sum(comparison_weight)
            AS is_always_slow,
        excess_z(sum(chosen), sum(fair), max(engines)) >= 3.5
            AND sum(requests) >= $load_imbalance_ratio * sum(peer_requests)
            AS is_always_crowded
    FROM suspected
    GROUP BY address
),

judged AS (
    SELECT
        suspected.*,
        (seems_slow AND (
            is_always_slow
            OR ln(slowdown) * sqrt(comparison_weight) / noise >= 4.5 AND comparison_weight >= 4 AND slower_share >= 0.75
        )) IS true AS is_slow,
        seems_crowded AND (is_always_crowded OR excess_z(chosen, fair, engines) >= 4) AS is_crowded
    FROM suspected JOIN whole_run USING (address)
)

-- Requests pile up before a slow engine however fairly they are dealt.
SELECT *, (is_crowded OR queued_beside_room AND NOT is_slow) IS true AS is_overloaded
FROM judged
