-- One row per engine of the iteration: the published columns, then what the diagnosis needs besides.
WITH served AS (
    SELECT
        engine AS address,
        count(*) AS requests,
        CAST(count(DISTINCT hash(coalesce(app_id, request_id))) AS DOUBLE) AS assignments,
        CAST(sum(prompt_len) AS BIGINT) AS prompt_tokens,
        CAST(sum(output_len) AS BIGINT) AS output_tokens,
        CAST(coalesce(sum(output_len), count(*)) AS DOUBLE) AS work,
        CASE WHEN count(schedule_us) + count(resumed_us) > 0 THEN count(resumed_us) END AS preemptions,
        count(schedule_us - add_us) > 0 AS shows_queue,
        max(coalesce(finish_us, reply_us)) AS last_reply_us,
        seconds(sum(coalesce(finish_us, reply_us) - coalesce(add_us, route_us, call_start_us))) AS request_s,
        seconds(sum(coalesce(finish_us, reply_us) - coalesce(schedule_us, add_us, route_us, call_start_us))) AS served_s,
        ratio(
            sum(CASE WHEN status = 'ok' AND output_len > 1 THEN finish_us - prefill_done_us END) / 1000,
            sum(CASE WHEN status = 'ok' AND output_len > 1 AND prefill_done_us IS NOT NULL THEN output_len - 1 END)
        ) AS tpot_ms
    FROM timeline
    WHERE engine IS NOT NULL
    GROUP BY engine
),

-- engine_load is in order, and an engine's last row has no load.
levels AS (
    SELECT engine, running, queued, at_us, lead(at_us) OVER () AS until_us FROM engine_load
),

loads AS (
    SELECT
        engine AS address,
        seconds(sum(CASE WHEN running > 0 THEN until_us - at_us ELSE 0 END)) AS busy_s,
        sum(CASE WHEN running > 0 THEN greatest(0, least(until_us, $last_us) - greatest(at_us, $first_us)) ELSE 0 END)
            AS busy_in_rollout_us,
        seconds(sum(CASE WHEN running > 0 THEN (until_us - at_us) * running ELSE 0 END)) AS running_request_s,
        seconds(sum(CASE WHEN queued > 0 THEN (until_us - at_us) * queued ELSE 0 END)) AS queued_s,
        max(running) AS peak_running,
        max(queued) AS most_queued,
        max(at_us) AS last_change_us
    FROM levels
    GROUP BY engine
),

-- An engine that only prefills has a load and serves no request.
compared AS (
    SELECT
        CAST($iteration AS BIGINT) AS iteration,
        CAST($attempt AS BIGINT) AS attempt,
        address, requests, prompt_tokens, output_tokens, busy_s, running_request_s,
        CASE WHEN shows_queue IS NOT false THEN queued_s END AS queued_request_s,
        peak_running,
        CASE WHEN shows_queue IS NOT false THEN most_queued END AS peak_queued,
        running_when_queued, queued_beside_room_share,
        1 - ratio(busy_in_rollout_us, $last_us - $first_us) AS idle_share,
        CASE WHEN coalesce(last_reply_us, last_change_us) IS NOT NULL
            THEN seconds(least(greatest(last_reply_us, last_change_us, $first_us), $last_us) - $first_us) END AS idle_from_s,
        preemptions, tpot_ms, slowdown,
        -- The columns from here on are not published.
        hash(address) AS engine_key,
        compared_tpot_ms, compared_requests, slower_share, comparison_weight, tpot_noise, request_s, assignments,
        count(requests) OVER () AS engines,
        sum(assignments) OVER () AS all_assignments,
        (sum(CAST(requests AS DOUBLE)) OVER () - requests) / nullif(count(requests) OVER () - 1, 0) AS peer_requests,
        (sum(request_s) OVER () - request_s) / nullif(count(requests) OVER () - 1, 0) AS peer_request_s,
        (sum(queued_s) OVER () - queued_s) / nullif(count(requests) OVER () - 1, 0) AS peer_queued_s,
        ratio(sum(served_s) OVER () * work, sum(work) OVER () * served_s) AS fleet_pace
    FROM served
    FULL JOIN loads USING (address)
    LEFT JOIN queues ON queues.engine_key = hash(address)
    LEFT JOIN decode_speeds ON decode_speeds.engine_key = hash(address)
)

SELECT *
FROM compared
ORDER BY address
