-- One row per request that an engine served, as a record with the identity of its agent request.
-- One that has none, or is a further sample of one, gets an `nth` of its own.
-- Reads: engine_requests, pairs, agent_sends
WITH calls AS (
    SELECT match_key, min(app_id) AS app_id, min(step) AS step FROM agent_sends GROUP BY match_key
)

SELECT
    engine.* EXCLUDE (app_id, step, match_key, engine_hash),
    'engine' AS kind,
    engine_hash AS row_hash,
    is_further_sample AND calls.match_key IS NOT NULL AS is_sample_of_a_call,
    CASE WHEN agent_row IS NOT NULL THEN agent.app_id WHEN is_sample_of_a_call THEN calls.app_id ELSE engine.app_id END AS app_id,
    CASE WHEN agent_row IS NOT NULL THEN agent.step WHEN is_sample_of_a_call THEN calls.step ELSE engine.step END AS step,
    agent.opaque_id,
    coalesce(agent.nth, -row_number() OVER (ORDER BY engine_hash, file)) AS nth,
    CAST(1 AS BIGINT) AS send,
    NOT is_certain AS is_paired_by_time,
    agent_row IS NULL AND (calls.match_key IS NOT NULL OR is_further_sample IS true) AS is_surplus
FROM engine_requests AS engine
LEFT JOIN calls ON calls.match_key = engine.match_key
LEFT JOIN pairs ON engine_row = engine.rowid
LEFT JOIN agent_sends AS agent ON agent.rowid = agent_row
