-- At most one row: the iterations in which most trajectories waited long for a few.
-- The part of the tail that a slow or overloaded engine or a length cap accounts for is charged to that.
WITH tails AS (
    SELECT
        *,
        duration_s - first_90_percent_s AS tail_s,
        least(tail_s, greatest(slow_engine_s, imbalance_s, CASE WHEN key IN (SELECT key FROM capped) THEN length_cap_s END))
            AS explained_s
    FROM rollouts JOIN savings USING (key)
    WHERE waiting_share >= $long_tail_waiting_share AND timed_trajectories >= 4 AND NOT seems_unfinished AND NOT is_staggered
)

SELECT
    NULL AS subject,
    list(key ORDER BY position) AS keys,
    sum(tail_s - explained_s) AS cost_s,
    avg(waiting_share) AS waiting_share,
    avg(tail_share) AS tail_share,
    sum(explained_s) AS explained_s,
    ratio(sum(slowest[1].output_tokens), sum(timed_output_tokens / timed_trajectories)) AS critical_tokens_ratio,
    sum(slowest[1].env_s) / sum(duration_s) AS critical_env_share,
    first(key ORDER BY tail_s DESC, position) AS worst_key,
    first(slowest[1].app_id ORDER BY tail_s DESC, position) AS worst_app_id
FROM tails
HAVING count(*) > 0
