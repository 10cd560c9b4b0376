-- Put the engines' requests in place of their records, each under the identity of its agent request.
-- One that has none gets an `nth` of its own.
DELETE FROM records WHERE kind = 'engine';

INSERT INTO records BY NAME
SELECT
    engine.* EXCLUDE (app_id, step, match_key, engine_hash),
    'engine' AS kind,
    engine_hash AS row_hash,
    CASE WHEN agent_row IS NULL THEN engine.app_id ELSE agent.app_id END AS app_id,
    CASE WHEN agent_row IS NULL THEN engine.step ELSE agent.step END AS step,
    agent.opaque_id,
    coalesce(agent.nth, -1 - engine.rowid) AS nth,
    1 AS send,
    NOT is_certain AS is_paired_by_time,
    agent_row IS NULL AND engine.match_key IN (SELECT match_key FROM agent_sends) AS is_surplus
FROM engine_requests AS engine
LEFT JOIN pairs ON engine_row = engine.rowid
LEFT JOIN agent_sends AS agent ON agent.rowid = agent_row
