-- One row per engine and iteration: whether it was slow, and whether it had too much of the load.
-- A suspect is convicted if the iteration alone rules out chance, or if the whole run does.
WITH figures AS (
    SELECT key, position, timed_trajectories, unnest(engines, recursive := true) FROM rollouts
),

scored AS (
    SELECT
        *,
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
    FROM scored
    GROUP BY address
),

judged AS (
    SELECT
        scored.*,
        seems_slow AND coalesce(
            is_always_slow
                OR ln(slowdown) * sqrt(comparison_weight) / noise >= 4.5 AND comparison_weight >= 4 AND slower_share >= 0.75,
            false
        ) AS is_slow,
        seems_crowded AND coalesce(is_always_crowded OR excess_z(chosen, fair, engines) >= 4, false) AS is_crowded
    FROM scored JOIN whole_run USING (address)
)

-- Requests pile up before a slow engine however fairly they are dealt.
SELECT *, is_crowded OR queued_beside_room AND NOT is_slow AS is_overloaded
FROM judged
ORDER BY position, address
