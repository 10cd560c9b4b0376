-- One row per request that counts towards the iteration's duration, with its time by phase.
-- A phase is NULL where its ticks are unknown. Time in which an earlier request of the trajectory was
-- still under way belongs to that request, so that a trajectory's phases never exceed its duration.
-- A chain is a trajectory or, in an iteration that has none, a single request.
WITH counted AS (
    SELECT
        CASE WHEN app_id IS NULL THEN hash(request_no) ELSE hash(app_id) END AS chain,
        request_no,
        hash(engine) AS engine_key,
        CASE WHEN prefill_engine IS NOT NULL THEN hash(prefill_engine) END AS prefill_key,
        prompt_len,
        output_len,
        status = 'preempted' AS was_preempted,
        start_us - CAST($first_us AS BIGINT) AS start_us,
        end_us - CAST($first_us AS BIGINT) AS end_us,
        env_end_us - env_start_us AS whole_env_us,
        prefill_done_us - schedule_us AS whole_prefill_us,
        finish_us - prefill_done_us AS whole_decode_us,
        part_after(call_start_us, route_us, earlier_end_us) AS router_wait_us,
        part_after(coalesce(call_start_us, route_us), coalesce(add_us, route_us), earlier_end_us) AS route_us,
        part_after(add_us, schedule_us, earlier_end_us) AS queue_us,
        part_after(schedule_us, prefill_done_us, earlier_end_us) AS prefill_us,
        part_after(prefill_done_us, finish_us, earlier_end_us) AS decode_us,
        part_after(
            coalesce(add_us, timeline.route_us, call_start_us, schedule_us, prefill_done_us),
            coalesce(finish_us, reply_us, prefill_done_us, schedule_us),
            earlier_end_us
        ) AS llm_us,
        part_after(env_start_us, env_end_us, earlier_end_us) AS env_us
    FROM timeline
    WHERE app_id IS NOT NULL OR NOT $has_trajectories
)

SELECT
    * EXCLUDE (request_no),
    llm_us - coalesce(queue_us, 0) - coalesce(prefill_us, 0) - coalesce(decode_us, 0) AS llm_unsplit_us,
    CASE WHEN lag(chain) OVER () = chain THEN lag(prefill_key) OVER () != prefill_key END AS changed_engine
FROM (FROM counted ORDER BY chain, start_us, request_no)
