-- One row per request with a tick far from the others on its clock, without that tick.
-- Until engines' clocks are shifted to the agent's, each has its own.
-- Far is two days, or more in an iteration that is itself long. Without iteration numbers, whole requests may lie
-- up to a year apart.
-- Reads: joined, iterations
WITH clocked AS (
    SELECT
        *,
        CASE WHEN NOT $is_shifted THEN coalesce(engine, '') END AS decode_clock,
        CASE WHEN NOT $is_shifted THEN coalesce(prefill_engine, engine, '') END AS prefill_clock,
        [*COLUMNS('^(vllm_.*|env_.*|route|router_end|totals|canceled)_tick$')] AS agent_ticks,
        [tick - prefill_offset_s FOR tick IN [add_tick, schedule_tick, prefill_done_tick]] AS prefill_ticks,
        [tick - clock_offset_s FOR tick IN [decode_add_tick, decode_resume_tick, finish_tick]] AS decode_ticks,
        NOT is_numbered AND coalesce(list_max(agent_ticks) - list_min(agent_ticks) <= two_days(), true) AS is_loose
    FROM joined JOIN (SELECT key_no, is_numbered FROM iterations) USING (key_no)
    WHERE key_no IN $key_nos
),

clocks AS (
    SELECT key_no, clock, is_loose, usual(tick) AS usual_tick, if(is_loose, a_year(), least(a_year(), two_days() + 10 * mad(tick))) AS reach_s
    FROM (
        SELECT key_no, CAST(NULL AS VARCHAR) AS clock, unnest(agent_ticks) AS tick FROM clocked
        UNION ALL
        SELECT key_no, prefill_clock, unnest(prefill_ticks) FROM clocked
        UNION ALL
        SELECT key_no, decode_clock, unnest(decode_ticks) FROM clocked
    )
    CROSS JOIN (VALUES (true), (false)) AS reaches(is_loose)
    GROUP BY key_no, clock, is_loose
)

SELECT
    row_no,
    if_near(COLUMNS('^(vllm_.*|env_.*|route|router_end|totals|canceled)_tick$|^(start|end)_time$'), agent.usual_tick, agent.reach_s),
    if_near(COLUMNS('^(add|schedule|prefill_done)_tick$'), prefill.usual_tick + prefill_offset_s, prefill.reach_s),
    if_near(COLUMNS('^(decode_add|decode_resume|finish)_tick$'), decode.usual_tick + clock_offset_s, decode.reach_s),
    was_preempted AND coalesce(abs(schedule_tick - prefill_done_tick) <= prefill.reach_s, true) AS was_preempted,
    true AS has_far_tick
FROM clocked
JOIN clocks AS agent ON (agent.key_no, agent.is_loose) = (clocked.key_no, clocked.is_loose) AND agent.clock IS NULL
JOIN clocks AS prefill ON (prefill.key_no, prefill.is_loose) = (clocked.key_no, clocked.is_loose)
    AND prefill.clock IS NOT DISTINCT FROM prefill_clock
JOIN clocks AS decode ON (decode.key_no, decode.is_loose) = (clocked.key_no, clocked.is_loose)
    AND decode.clock IS NOT DISTINCT FROM decode_clock
WHERE list_max([abs(tick - agent.usual_tick) FOR tick IN agent_ticks]) > agent.reach_s
    OR list_max([abs(tick - prefill.usual_tick) FOR tick IN prefill_ticks]) > prefill.reach_s
    OR list_max([abs(tick - decode.usual_tick) FOR tick IN decode_ticks]) > decode.reach_s
