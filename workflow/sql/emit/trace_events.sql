-- One row per trace event, as JSON text. Every value from the input goes through to_json.
WITH requests AS (
    SELECT
        *,
        -- An overlap under a millisecond is rounding, and is trimmed. A longer one needs its own thread.
        CASE WHEN app_id IS NULL OR start_us < earlier_end_us - 1000 THEN request_no ELSE -1 END AS lane,
        CASE WHEN lane = -1 THEN earlier_end_us END AS earliest_us,
        coalesce(app_id, request_id) AS owner
    FROM read_parquet($timeline)
),

lanes AS (
    SELECT
        owner, lane, min(app_id) AS app_id, min(step) AS step, min(app_order) AS app_order,
        min(start_us) AS start_us, max(end_us) AS end_us
    FROM requests
    GROUP BY owner, lane
),

threads AS (
    SELECT
        owner, lane,
        999 + row_number() OVER (ORDER BY lane != -1, app_order, start_us, owner, lane) AS tid,
        CASE WHEN app_id IS NULL THEN 'Request:' || owner WHEN lane = -1 THEN 'App:' || owner
            ELSE concat('App:', owner, ' (parallel step ', step, ')') END AS name,
        coalesce(app_id = $critical_app_id, false) AS is_critical,
        end_us AS thread_end_us,
        max(end_us) OVER () AS iteration_end_us
    FROM lanes
),

drawn AS (
    SELECT
        requests.*,
        concat(
            ',"cat":"STAGES","ph":"X","pid":', $pid, ',"tid":', tid,
            ',"args":{"app":', to_json(left(owner, 8)), ',"step":', coalesce(CAST(step AS VARCHAR), 'null'),
            CASE WHEN is_critical THEN ',"critical":true' END,
            CASE WHEN is_estimated THEN ',"estimated":true' END,
            CASE WHEN timing_source = 'client' THEN ',"timing_source":"client"' END
        ) AS shared_fields,
        json_object('address', coalesce(address, ''), 'prompt_len', agent_prompt_len) AS route_attrs,
        json_object('prompt_len', prompt_len, 'output_len', output_len, 'address', coalesce(address, '')) AS engine_attrs,
        CASE WHEN tool IS NULL THEN json_object('terminal_reason', terminal_reason)
            ELSE json_object('terminal_reason', terminal_reason, 'tool', tool) END AS env_attrs,
        coalesce(prefill_done_us, schedule_us, add_us, route_us, call_start_us) AS last_seen_us,
        -- A call that never came back is drawn to the end of the iteration, if nothing follows it.
        coalesce(reply_us, CASE WHEN end_us = thread_end_us AND env_end_us IS NULL THEN iteration_end_us END) AS open_until_us
    FROM requests JOIN threads USING (owner, lane)
),

phases AS (
    SELECT request_no, earliest_us, 'Router-Wait' AS name, '#F7B267' AS color, call_start_us AS from_us, route_us AS to_us, shared_fields, route_attrs AS attrs
    FROM drawn
    UNION ALL
    SELECT request_no, earliest_us, 'Route', '#FF6B6B', coalesce(route_us, call_start_us), add_us, shared_fields, route_attrs
    FROM drawn
    UNION ALL
    SELECT request_no, earliest_us, 'vLLM-Schedule', '#4ECDC4', add_us, schedule_us, shared_fields, engine_attrs
    FROM drawn
    UNION ALL
    SELECT request_no, earliest_us, 'vLLM-Prefill', '#45B7D1', schedule_us, prefill_done_us, shared_fields, engine_attrs
    FROM drawn
    UNION ALL
    SELECT request_no, earliest_us, 'vLLM-Decode', '#334D5C', prefill_done_us, finish_us, shared_fields, engine_attrs
    FROM drawn
    UNION ALL
    SELECT request_no, earliest_us, 'Env-Execute', '#96CEB4', env_start_us, env_end_us, shared_fields, env_attrs
    FROM drawn
    UNION ALL
    SELECT request_no, earliest_us, 'vLLM-Schedule+Prefill', '#4AC2CB', add_us, prefill_done_us, shared_fields, engine_attrs
    FROM drawn WHERE schedule_us IS NULL
    UNION ALL
    SELECT request_no, earliest_us, 'vLLM-Prefill+Decode', '#3C8296', coalesce(schedule_us, add_us), finish_us, shared_fields, engine_attrs
    FROM drawn WHERE prefill_done_us IS NULL
    UNION ALL
    SELECT request_no, earliest_us, 'vLLM-Unfinished', '#B5838D', last_seen_us, open_until_us, shared_fields, engine_attrs
    FROM drawn WHERE status = 'unfinished'
    UNION ALL
    SELECT request_no, earliest_us, 'LLM-Call', '#8D99AE', last_seen_us, reply_us, shared_fields, engine_attrs
    FROM drawn WHERE status = 'no_engine_record'
),

slices AS (
    SELECT name, color, shared_fields, attrs, not_before(from_us, earliest_us) AS ts, to_us - ts AS dur
    FROM phases
)

SELECT CAST(json_object('name', 'process_name', 'ph', 'M', 'pid', $pid, 'args', {name: $process_name}) AS VARCHAR)
UNION ALL
SELECT json_object('name', 'thread_name', 'ph', 'M', 'pid', $pid, 'tid', tid, 'args', {name: name}) FROM threads
UNION ALL
SELECT json_object(
    'name', 'thread_sort_index', 'ph', 'M', 'pid', $pid, 'tid', tid,
    'args', {sort_index: CASE WHEN is_critical THEN 0 ELSE tid END}
)
FROM threads
UNION ALL
SELECT concat(
    '{"name":"', name, '","ts":', ts, ',"dur":', dur, shared_fields,
    ',"phase":"', name, '","color":"', color, '","attrs":', attrs, '}}'
)
FROM slices
WHERE dur > 0
UNION ALL
SELECT concat(
    '{"name":', to_json(engine), ',"ph":"C","ts":', at_us, ',"pid":', $pid,
    ',"args":{"running":', running, ',"queued":', queued, ',"tokens_in_flight":', tokens_in_flight, '}}'
)
FROM read_parquet($engine_load)
