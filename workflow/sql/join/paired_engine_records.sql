-- One row per request that an engine served, as a record with the identity of its agent request.
-- One that has none gets an `nth` of its own.
-- Reads: engine_requests, pairs, agent_sends
SELECT
    engine.* EXCLUDE (app_id, step, match_key, engine_hash),
    'engine' AS kind,
    engine_hash AS row_hash,
    CASE WHEN agent_row IS NULL THEN engine.app_id ELSE agent.app_id END AS app_id,
    CASE WHEN agent_row IS NULL THEN engine.step ELSE agent.step END AS step,
    agent.opaque_id,
    coalesce(agent.nth, -row_number() OVER (ORDER BY engine_hash, file)) AS nth,
    CAST(1 AS BIGINT) AS send,
    NOT is_certain AS is_paired_by_time,
    agent_row IS NULL AND coalesce(engine.match_key IN (SELECT match_key FROM agent_sends), false) AS is_surplus
FROM engine_requests AS engine
LEFT JOIN pairs ON engine_row = engine.rowid
LEFT JOIN agent_sends AS agent ON agent.rowid = agent_row
