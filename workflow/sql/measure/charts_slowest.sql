-- One row per phase of each request of the tracks that ended last, with its limits in the chart's ticks.
-- The phases are those of phases.sql. One that is too short to see is left out.
WITH requests AS (
    SELECT
        *,
        coalesce(list_position($app_ids, app_id), list_position($request_nos, request_no)) - 1 AS track,
        coalesce(finish_us, reply_us, prefill_done_us, schedule_us) AS left_us
    FROM timeline
    WHERE track IS NOT NULL
),

parts AS (
    SELECT
        track, earlier_end_us,
        unnest([
            'route',
            if(add_us + schedule_us IS NULL, 'llm_unsplit', 'queue'),
            if(prefill_done_us IS NULL, 'llm_unsplit', 'prefill'),
            if(finish_us IS NULL, 'llm_unsplit', 'decode'),
            'env'
        ]) AS phase,
        unnest([start_us, coalesce(add_us, route_us, call_start_us), schedule_us, prefill_done_us, env_start_us]) AS from_us,
        unnest([
            coalesce(add_us, route_us),
            coalesce(schedule_us, prefill_done_us, left_us),
            coalesce(prefill_done_us, left_us),
            left_us,
            env_end_us
        ]) AS to_us
    FROM requests
)

SELECT
    track,
    phase,
    CAST((not_before(from_us, earlier_end_us) - $first_us) / $tick_us AS INTEGER) AS from_tick,
    CAST((to_us - $first_us) / $tick_us AS INTEGER) AS to_tick
FROM parts
WHERE to_tick > from_tick
ORDER BY track, from_tick
