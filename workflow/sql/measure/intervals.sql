-- One row per request and stretch of its time, from_us to to_us, with the request's columns. Every phase is
-- defined here. A `stage` is a phase, or as much of one as the ticks tell apart.
-- Time in which an earlier request of the trajectory was still under way belongs to that request, and is not in
-- own_us. So a trajectory's phases never exceed its duration.
-- Reads: timeline
WITH stages AS (
    SELECT *, 'route' AS phase, 'engine_choice' AS stage, call_start_us AS from_us, route_us AS to_us FROM timeline
    UNION ALL
    SELECT *, 'route', 'delivery', coalesce(route_us, call_start_us), add_us FROM timeline
    UNION ALL
    SELECT *, 'queue', 'queue', add_us, schedule_us FROM timeline
    UNION ALL
    SELECT *, 'prefill', 'prefill', schedule_us, prefill_done_us FROM timeline
    UNION ALL
    SELECT *, 'decode', 'decode', prefill_done_us, finish_us FROM timeline
    UNION ALL
    SELECT *, 'env', 'env', env_start_us, env_end_us FROM timeline
    UNION ALL
    SELECT *, 'llm_unsplit', 'before_first_tick', coalesce(route_us, call_start_us), coalesce(schedule_us, prefill_done_us, finish_us)
    FROM timeline WHERE add_us IS NULL
    UNION ALL
    SELECT *, 'llm_unsplit', 'queue_and_prefill', add_us, prefill_done_us FROM timeline WHERE schedule_us IS NULL
    UNION ALL
    SELECT *, 'llm_unsplit', 'prefill_and_decode', coalesce(schedule_us, add_us), finish_us
    FROM timeline WHERE prefill_done_us IS NULL
    UNION ALL
    SELECT
        *, 'llm_unsplit', if(status = 'unfinished', 'unfinished', 'whole_call'),
        coalesce(prefill_done_us, schedule_us, add_us, route_us, call_start_us), reply_us
    FROM timeline WHERE finish_us IS NULL
)

-- Only a call that never came back has no end.
SELECT *, not_before(to_us, earlier_end_us) - not_before(from_us, earlier_end_us) AS own_us
FROM stages
WHERE from_us IS NOT NULL AND (to_us IS NOT NULL OR stage = 'unfinished')
