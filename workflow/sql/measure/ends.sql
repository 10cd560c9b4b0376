-- One row: when the trajectories ended, how, and what the mean one spent its time on.
SELECT
    count(*) AS trajectories,
    count(end_s) AS timed_trajectories,
    avg(end_s) AS mean_end_s,
    quantile_disc(end_s, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]) AS completion_s,
    max(CASE WHEN NOT is_tail THEN end_s END) AS first_90_percent_s,
    avg(reward) AS mean_reward,
    histogram(terminal_reason) AS terminal_reasons,
    avg(before_start_s) AS mean_before_start_s,
    avg(route_s) AS mean_route_s,
    avg(queue_s) AS mean_queue_s,
    avg(prefill_s) AS mean_prefill_s,
    avg(decode_s) AS mean_decode_s,
    avg(llm_unsplit_s) AS mean_llm_unsplit_s,
    avg(env_s) AS mean_env_s,
    avg(other_s) AS mean_other_s
FROM trajectories
