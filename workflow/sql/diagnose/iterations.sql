-- One row per iteration: the published table.
SELECT
    iteration, attempt, trajectories, requests,
    timed_output_tokens AS output_tokens,
    start_tick, duration_s, tail_share, waiting_share,
    slowest[1].app_id AS critical_app_id,
    slowest[1].before_start_s AS critical_before_start_s,
    slowest[1].route_s AS critical_route_s,
    slowest[1].queue_s AS critical_queue_s,
    slowest[1].prefill_s AS critical_prefill_s,
    slowest[1].decode_s AS critical_decode_s,
    slowest[1].llm_unsplit_s AS critical_llm_unsplit_s,
    slowest[1].env_s AS critical_env_s,
    slowest[1].other_s AS critical_other_s,
    mean_before_start_s, mean_route_s, mean_queue_s, mean_prefill_s, mean_decode_s, mean_llm_unsplit_s,
    mean_env_s, mean_other_s,
    duration_s - savings.queue_s AS what_if_no_queue_s,
    duration_s - savings.env_s AS what_if_no_env_s,
    duration_s - env_over_p95_s AS what_if_env_capped_at_p95_s,
    duration_s - slow_engine_s AS what_if_no_slow_engine_s,
    first_90_percent_s AS what_if_first_90_percent_s,
    no_queue_floor_s, env_p95_s, mean_reward, rollout_s, train_step_s,
    ratio(coalesce(rollout_s, duration_s), train_step_s) AS rollout_share,
    seems_unfinished
FROM rollouts JOIN savings USING (key)
ORDER BY iteration, attempt
