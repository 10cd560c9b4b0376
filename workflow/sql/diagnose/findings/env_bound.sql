-- At most one row: the iterations that tools held up. Its subject is a tool that stands out, if any does.
-- Reads: rollouts, savings, subject_savings
WITH bound AS (
    SELECT *, slowest[1].env_s AS critical_env_s
    FROM rollouts JOIN savings USING (key)
    WHERE mean_env_s > 0
        AND (mean_env_s >= $env_bound_share * mean_trajectory_s OR critical_env_s >= $env_bound_share * duration_s)
),

tools AS (
    SELECT tool, sum(calls) AS calls, sum(total_s) AS total_s, max(longest_s) AS longest_s
    FROM (SELECT unnest(tools, recursive := true) FROM bound)
    GROUP BY tool
),

ranked AS (
    SELECT
        tool,
        calls,
        total_s / calls AS mean_s,
        longest_s,
        ratio(total_s, sum(total_s) OVER ()) AS share,
        ratio(sum(total_s) OVER () - total_s, sum(calls) OVER () - calls) AS others_mean_s
    FROM tools
    ORDER BY total_s DESC, tool
    LIMIT 3
),

named AS (
    SELECT first(tool ORDER BY share DESC, tool) AS subject FROM ranked WHERE share >= 0.4 AND mean_s >= 2 * coalesce(others_mean_s, 0)
)

SELECT
    subject,
    40 AS tie_break,
    list(key ORDER BY position) AS keys,
    sum(if(subject IS NULL, saved_s['no_env'], if_known(saved_s['no_env'], coalesce(own_saved_s, 0)))) AS cost_s,
    main_method(if(subject IS NULL, method['no_env'], own_method)) AS cost_method,
    CASE WHEN sum(saved_s['no_env']) > cost_s + 0.05 THEN sum(saved_s['no_env']) END AS all_tools_s,
    sum(mean_env_s) / sum(mean_trajectory_s) AS env_share,
    sum(critical_env_s) / sum(if_known(critical_env_s, duration_s)) AS critical_env_share,
    avg(env_p95_s) AS env_p95_s,
    sum(saved_s['env_capped_at_p95']) AS saved_by_cap_s,
    (SELECT list({tool: tool, calls: calls, mean_s: mean_s, longest_s: longest_s, share: share} ORDER BY share DESC, tool)
        FROM ranked) AS tools
FROM bound CROSS JOIN named LEFT JOIN (FROM subject_savings WHERE change = 'no_env') USING (key, subject)
GROUP BY subject
