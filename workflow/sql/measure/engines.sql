-- One row per engine, in order: the published columns, then what the diagnosis needs besides.
-- Reads: requests, timeline, span, engine_load, queues, decode_speeds
WITH addresses AS (
    SELECT DISTINCT key_no, unnest([engine, prefill_engine]) AS address, key_of(address) AS engine_key
    FROM (SELECT DISTINCT key_no, engine, prefill_engine FROM requests)
),

served AS (
    SELECT
        key_no, engine_key,
        count(*) AS requests,
        CAST(count(DISTINCT sender_key) AS DOUBLE) AS assignments,
        count(CASE WHEN was_answered THEN 1 END) AS replies,
        CASE WHEN is_nearly_all(count(prompt_len), replies) THEN CAST(sum(prompt_len) AS BIGINT) END AS prompt_tokens,
        CASE WHEN is_nearly_all(count(output_len), replies) THEN CAST(sum(output_len) AS BIGINT) END AS output_tokens,
        CASE WHEN count(CASE WHEN NOT hides_preemption THEN coalesce(schedule_us, resumed_us) END) > 0 THEN count(resumed_us) END
            AS preemptions,
        count(schedule_us - add_us) > 0 AS shows_queue,
        max(coalesce(finish_us, reply_us)) AS last_reply_us,
        sum(coalesce(finish_us, reply_us) - coalesce(add_us, route_us, call_start_us)) AS request_us,
        sum(coalesce(finish_us, reply_us) - coalesce(schedule_us, add_us, route_us, call_start_us)) AS served_us,
        avg(tpot_ns) / 1e6 AS mean_request_tpot_ms,
        -- Over all its tokens, so that long replies weigh more than in a mean of the requests' TPOT.
        ratio(
            sum(CASE WHEN status = 'ok' AND output_len > 1 THEN finish_us - prefill_done_us END) / 1000,
            sum(CASE WHEN status = 'ok' AND output_len > 1 AND prefill_done_us IS NOT NULL THEN output_len - 1 END)
        ) AS pooled_tpot_ms
    FROM timeline
    WHERE engine_key IS NOT NULL
    GROUP BY key_no, engine_key
),

loads AS (
    SELECT
        key_no, engine_key,
        seconds(sum(if(running > 0, until_us - at_us, 0))) AS busy_s,
        sum(if(running > 0, greatest(0, least(until_us, last_us) - greatest(at_us, first_us)), 0)) AS busy_in_rollout_us,
        seconds(sum(if(running > 0, (until_us - at_us) * running, 0))) AS running_request_s,
        sum(if(queued > 0, (until_us - at_us) * queued, 0)) AS queued_us,
        max(running) AS peak_running,
        max(queued) AS most_queued,
        max(at_us) AS last_change_us
    FROM engine_load JOIN span USING (key_no)
    GROUP BY key_no, engine_key
),

-- An engine that only prefills has a load and serves no request.
known AS (
    FROM served FULL JOIN loads USING (key_no, engine_key)
),

fleets AS (
    SELECT
        key_no,
        count(requests) AS engines,
        count(queued_us) AS loaded_engines,
        count(output_tokens) = engines AS shows_tokens,
        sum(COLUMNS('^(requests|assignments|output_tokens|request_us|served_us|queued_us)$')) AS "all_\1"
    FROM known
    GROUP BY key_no
)

SELECT
    iteration, attempt, address, known.requests, prompt_tokens, output_tokens, busy_s, running_request_s,
    CASE WHEN shows_queue IS NOT false THEN seconds(queued_us) END AS queued_request_s,
    peak_running,
    CASE WHEN shows_queue IS NOT false THEN most_queued END AS peak_queued,
    running_when_queued, queued_beside_room_share,
    1 - ratio(busy_in_rollout_us, last_us - first_us) AS idle_share,
    CASE WHEN coalesce(last_reply_us, last_change_us) IS NOT NULL
        THEN seconds(least(greatest(last_reply_us, last_change_us, first_us), last_us) - first_us) END AS idle_from_s,
    preemptions,
    pooled_tpot_ms AS tpot_ms,
    slowdown,
    mean_request_tpot_ms,
    -- The columns from here on are not published.
    engine_key, compared_tpot_ms, compared_requests, slower_share, comparison_weight, tpot_noise,
    seconds(request_us) AS request_s,
    assignments, engines, all_assignments,
    ratio(all_requests - known.requests, engines - 1) AS peer_requests,
    ratio(seconds(all_request_us - request_us), engines - 1) AS peer_request_s,
    ratio(seconds(all_queued_us - queued_us), least(engines, loaded_engines) - 1) AS peer_queued_s,
    ratio(all_served_us, served_us) * if(shows_tokens, output_tokens / all_output_tokens, known.requests / all_requests) AS fleet_pace,
    key_no
FROM known
JOIN fleets USING (key_no)
JOIN span USING (key_no)
JOIN addresses USING (key_no, engine_key)
LEFT JOIN queues USING (key_no, engine_key)
LEFT JOIN decode_speeds USING (key_no, engine_key)
ORDER BY key_no, address
