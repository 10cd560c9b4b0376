-- One row per request that has any tick, in whole microseconds on the agent's clock.
-- A boundary is NULL where it is unknown. The known ones never run backwards:
--   start <= call_start <= route <= add <= schedule <= prefill_done <= finish <= reply <= env_start <= env_end <= end
-- schedule_us is NULL for a preempted request, which has resumed_us between prefill_done and finish instead.
WITH agent_side AS (
    SELECT
        measured.* REPLACE (
            -- A further record of a step that the agent sent once is no part of the trajectory.
            CASE WHEN NOT is_surplus THEN app_id END AS app_id
        ),
        measured.rowid AS request_no,
        micros(least(vllm_start_tick, CASE WHEN is_estimated THEN route_tick END)) AS call_start_us,
        not_before(micros(route_tick), call_start_us) AS route_us,
        coalesce(route_us, call_start_us) AS sent_us,
        not_before(
            micros(coalesce(
                vllm_end_tick, router_end_tick, env_start_tick, CASE WHEN finish_tick IS NULL THEN canceled_tick END
            )),
            sent_us
        ) AS reply_us,
        not_before(micros(env_start_tick), reply_us) AS env_start_us,
        not_before(micros(env_end_tick), coalesce(env_start_us, reply_us, sent_us)) AS env_end_us
    FROM measured LEFT JOIN outcomes USING (app_id)
),

-- The agent's times stand as they are, and the engine's are held within them.
engine_side AS (
    SELECT *, coalesce(reply_us, env_end_us) AS latest_us,
        held(micros(add_tick - prefill_offset_s), sent_us, latest_us) AS add_us
    FROM agent_side
),

scheduled AS (
    SELECT *, CASE WHEN NOT was_preempted
        THEN held(micros(schedule_tick - prefill_offset_s), coalesce(add_us, sent_us), latest_us) END AS schedule_us
    FROM engine_side
),

prefilled AS (
    SELECT *, held(micros(prefill_done_tick - prefill_offset_s), coalesce(schedule_us, add_us, sent_us), latest_us)
        AS prefill_done_us
    FROM scheduled
),

finished AS (
    SELECT *, held(micros(finish_tick - clock_offset_s), coalesce(prefill_done_us, schedule_us, add_us, sent_us), latest_us)
        AS finish_us
    FROM prefilled
),

spans AS (
    SELECT
        request_no, request_id, app_id, app_order, step, prompt_group, status, address, engine,
        coalesce(prefill_engine, engine) AS prefill_engine,
        prompt_len, output_len, agent_prompt_len, terminal_reason, tool, is_estimated, timing_source,
        call_start_us, route_us, add_us, schedule_us, prefill_done_us,
        CASE WHEN was_preempted
            THEN held(micros(schedule_tick - prefill_offset_s), prefill_done_us, coalesce(finish_us, latest_us))
        END AS resumed_us,
        finish_us, reply_us, env_start_us, env_end_us,
        least(call_start_us, route_us, add_us, schedule_us, prefill_done_us, finish_us, reply_us, env_end_us) AS start_us,
        greatest(sent_us, add_us, schedule_us, prefill_done_us, finish_us, reply_us, env_start_us, env_end_us) AS end_us
    FROM finished
)

-- earlier_end_us is when the trajectory's earlier requests had all ended. Tree search starts one before that.
SELECT
    *,
    CASE WHEN app_id IS NOT NULL THEN max(end_us) OVER (
        PARTITION BY app_id ORDER BY start_us, request_no ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) END AS earlier_end_us
FROM spans
WHERE start_us IS NOT NULL
ORDER BY request_no
