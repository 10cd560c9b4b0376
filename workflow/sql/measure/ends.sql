-- One row per iteration, in order: when the trajectories ended, how, and what the mean one spent its time on.
-- Reads: span, trajectories
SELECT
    count(app_id) AS trajectories,
    count(end_s) AS timed_trajectories,
    quantile_disc(end_s, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]) AS completion_s,
    max(CASE WHEN NOT is_tail THEN end_s END) AS first_90_percent_s,
    histogram(terminal_reason) AS terminal_reasons,
    list_avg(list_sort(list(COLUMNS('^(reward|(end|before_start|route|queue|prefill|decode|llm_unsplit|env|other)_s)$'))))
        AS "mean_\1"
FROM span LEFT JOIN trajectories USING (key_no)
GROUP BY key_no
ORDER BY key_no
