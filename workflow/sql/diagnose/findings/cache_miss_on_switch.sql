-- At most one row: the iterations in which a change of engine lengthened prefills by 1% of all time or more.
-- Reads: rollouts, savings
SELECT
    NULL AS subject,
    70 AS tie_break,
    list(key ORDER BY position) AS keys,
    sum(saved_s['no_cache_miss']) AS cost_s,
    main_method(method['no_cache_miss']) AS cost_method,
    sum(switches) AS switches,
    sum(stays) AS stays,
    weighted_avg(switch_prefill_ms, switches) AS switch_prefill_ms,
    weighted_avg(stay_prefill_ms, stays) AS stay_prefill_ms
FROM rollouts JOIN savings USING (key)
WHERE least(switches, stays) >= 5
    AND switch_prefill_ratio >= $cache_miss_ratio
    AND switches * (switch_prefill_ms - stay_prefill_ms) / 1000 >= 0.01 * mean_trajectory_s * timed_trajectories
HAVING count(*) > 0
