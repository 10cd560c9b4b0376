-- One row per record of a step that a source reports more than once. Copies from overlapping files
-- share a `send`, and each request that the step stands for has its own `nth`.
-- Reads: records
WITH all_reports AS (
    SELECT
        row_no, row_hash, precedence, kind, role, file, tick, last_tick, vllm_start_tick, env_start_tick,
        address IS DISTINCT FROM '' AS was_routed,
        within_iteration(key_no, coalesce(step_id(app_id, step), opaque_id)) AS step_key
    FROM records
    WHERE key_no IN $key_nos AND kind != 'engine' AND is_request(kind)
),

-- A file that is written in mid-step has some of the step's fields, and the next file has the others.
halved_steps AS (
    SELECT step_key, precedence
    FROM all_reports
    WHERE kind = 'step'
    GROUP BY step_key, precedence
    HAVING count(*) = 2 AND min(file) != max(file) AND greatest(count_if(was_routed), count(vllm_start_tick), count(env_start_tick)) = 1
),

reports AS (
    FROM all_reports ANTI JOIN halved_steps USING (step_key, precedence)
),

repeated_steps AS (
    SELECT step_key FROM reports GROUP BY step_key, precedence, kind, role HAVING count(*) > 1
),

twins AS (
    SELECT *, dense_rank() OVER (PARTITION BY step_key, precedence, kind, role, file, tick ORDER BY row_hash) AS twin
    FROM reports SEMI JOIN repeated_steps USING (step_key)
),

ordered AS (
    SELECT
        *,
        dense_rank() OVER (same_kind ORDER BY tick, twin) AS start_order,
        dense_rank() OVER (same_kind ORDER BY last_tick, tick, twin) AS end_order
    FROM twins
    WINDOW same_kind AS (PARTITION BY step_key, precedence, kind, role)
),

-- Sends may overtake each other. In a log, tool calls start in the order in which replies came, and
-- lengths are logged in the order in which tool calls ended.
log_chains AS (
    SELECT DISTINCT llm.step_key, llm.start_order AS send, unnest([
        {kind: 'env', start_order: env.start_order}, {kind: 'lengths', start_order: env.end_order}
    ], recursive := true)
    FROM ordered AS llm JOIN ordered AS env ON env.step_key = llm.step_key AND env.start_order = llm.end_order
    WHERE llm.kind = 'llm' AND env.kind = 'env'
),

sends AS (
    SELECT row_no, row_hash, step_key, kind, coalesce(send, start_order) AS send
    FROM ordered LEFT JOIN log_chains USING (step_key, kind, start_order)
),

calls AS (
    SELECT
        row_no,
        min(send) OVER (PARTITION BY step_key, row_hash) AS send,
        coalesce(max(send) FILTER (kind IN ('step', 'llm', 'env')) OVER (PARTITION BY step_key), 1) AS calls
    FROM sends
)

-- Router lines beyond the calls that the agent made are retries of the last.
SELECT DISTINCT row_no, send, least(send, calls) AS nth, send > calls AS was_retried FROM calls
