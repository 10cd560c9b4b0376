-- One row per published request of a trajectory, with the join's working columns as far as they can be told from it.
-- Reads: published
SELECT
    *,
    0 AS key_no,
    row_number() OVER (ORDER BY step, coalesce(vllm_start_tick, route_tick, add_tick), request_id) AS request_no,
    prefill_offset(clock_offset_s, add_tick, finish_tick, e2e_ms) AS prefill_offset_s,
    status = 'preempted' OR coalesce(schedule_tick > prefill_done_tick, false) AS was_preempted,
    end_time AS router_end_tick,
    false AS is_surplus, false AS hides_preemption, false AS is_further_sample, false AS is_seen_twice,
    CAST(NULL AS DOUBLE) AS decode_resume_tick, CAST(NULL AS DOUBLE) AS canceled_tick, NULL AS app_order, NULL AS agent_prompt_len
FROM published
WHERE app_id = $app_id
ORDER BY request_no
