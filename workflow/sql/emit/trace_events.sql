-- One row per trace event, as JSON text that starts with the separator of an array.
-- Every text from the input goes through json_text.
WITH requests AS MATERIALIZED (
    SELECT
        *,
        -- An overlap under a millisecond is rounding, and is trimmed. A longer one needs its own thread.
        CASE WHEN app_id IS NULL OR start_us < earlier_end_us - 1000 THEN request_no ELSE -1 END AS lane,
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

threads AS MATERIALIZED (
    SELECT
        owner, lane,
        999 + row_number() OVER (ORDER BY lane != -1, app_order, start_us, owner, lane) AS tid,
        CASE WHEN app_id IS NULL THEN 'Request:' || owner WHEN lane = -1 THEN 'App:' || owner
            ELSE concat('App:', owner, ' (parallel step ', step, ')') END AS name,
        coalesce(app_id = $critical_app_id, false) AS is_critical,
        concat(
            ',"cat":"STAGES","ph":"X","pid":', $pid, ',"tid":', tid, ',"args":{"app":', json_text(left(owner, 8)),
            CASE WHEN is_critical THEN ',"critical":true' END
        ) AS thread_fields,
        end_us AS thread_end_us,
        (SELECT max(end_us) FROM lanes) AS iteration_end_us
    FROM lanes
),

drawn AS MATERIALIZED (
    SELECT
        status, call_start_us, route_us, add_us, schedule_us, prefill_done_us, finish_us, reply_us,
        env_start_us, env_end_us,
        CASE WHEN lane = -1 THEN earlier_end_us END AS earliest_us,
        concat(
            thread_fields, ',"step":', json_number(step),
            CASE WHEN is_estimated THEN ',"estimated":true' END,
            CASE WHEN timing_source = 'client' THEN ',"timing_source":"client"' END,
            ',"attrs":{'
        ) AS fields,
        '"address":' || json_text(coalesce(address, '')) AS address_attr,
        concat(fields, address_attr, ',"prompt_len":', json_number(agent_prompt_len)) AS route_fields,
        concat(fields, '"prompt_len":', json_number(prompt_len), ',"output_len":', json_number(output_len), ',', address_attr)
            AS engine_fields,
        concat(fields, '"terminal_reason":', json_text(terminal_reason), if_known(tool, ',"tool":' || json_text(tool)))
            AS env_fields,
        -- A call that never came back is drawn to the end of the iteration, if nothing follows it.
        coalesce(reply_us, CASE WHEN end_us = thread_end_us AND env_end_us IS NULL THEN iteration_end_us END) AS open_until_us
    FROM requests JOIN threads USING (owner, lane)
),

phases (name, color, earliest_us, from_us, to_us, fields) AS (
    SELECT 'Router-Wait', '#F7B267', earliest_us, call_start_us, route_us, route_fields FROM drawn
    UNION ALL
    SELECT 'Route', '#FF6B6B', earliest_us, coalesce(route_us, call_start_us), add_us, route_fields FROM drawn
    UNION ALL
    SELECT 'vLLM-Schedule', '#4ECDC4', earliest_us, add_us, schedule_us, engine_fields FROM drawn
    UNION ALL
    SELECT 'vLLM-Prefill', '#45B7D1', earliest_us, schedule_us, prefill_done_us, engine_fields FROM drawn
    UNION ALL
    SELECT 'vLLM-Decode', '#334D5C', earliest_us, prefill_done_us, finish_us, engine_fields FROM drawn
    UNION ALL
    SELECT 'Env-Execute', '#96CEB4', earliest_us, env_start_us, env_end_us, env_fields FROM drawn
    UNION ALL
    SELECT 'vLLM-Schedule+Prefill', '#4AC2CB', earliest_us, add_us, prefill_done_us, engine_fields
    FROM drawn WHERE schedule_us IS NULL
    UNION ALL
    SELECT 'vLLM-Prefill+Decode', '#3C8296', earliest_us, coalesce(schedule_us, add_us), finish_us, engine_fields
    FROM drawn WHERE prefill_done_us IS NULL
    UNION ALL
    SELECT
        'vLLM-Unfinished', '#B5838D', earliest_us,
        coalesce(prefill_done_us, schedule_us, add_us, route_us, call_start_us), open_until_us, engine_fields
    FROM drawn WHERE status = 'unfinished'
    UNION ALL
    SELECT 'LLM-Call', '#8D99AE', earliest_us, coalesce(route_us, call_start_us), reply_us, engine_fields
    FROM drawn WHERE status = 'no_engine_record'
),

slices AS (
    SELECT name, color, fields, not_before(from_us, earliest_us) AS ts, to_us - ts AS dur FROM phases
),

counters AS (
    SELECT * FROM read_parquet($engine_load)
),

counter_names AS (
    SELECT engine, concat(E',\n{"name":', json_text(engine), ',"ph":"C","pid":', $pid, ',"ts":') AS opening
    FROM (SELECT DISTINCT engine FROM counters)
)

SELECT concat(
    E',\n{"name":"thread_name","ph":"M","pid":', $pid, ',"tid":', tid, ',"args":{"name":', json_text(name), '}}',
    E',\n{"name":"thread_sort_index","ph":"M","pid":', $pid, ',"tid":', tid,
    ',"args":{"sort_index":', CASE WHEN is_critical THEN 0 ELSE tid END, '}}'
)
FROM threads
UNION ALL
SELECT concat(
    E',\n{"name":"', name, '","ts":', ts, ',"dur":', dur, fields, '},"phase":"', name, '","color":"', color, '"}}'
)
FROM slices
WHERE dur > 0
UNION ALL
SELECT concat(
    opening, at_us, ',"args":{"running":', running, ',"queued":', queued, ',"tokens_in_flight":', tokens_in_flight, '}}'
)
FROM counters JOIN counter_names USING (engine)
