-- One row per request known from any source, with the ticks of both sides and its engines' names.
WITH agent AS (
    SELECT agent_requests.*, engine_row, is_certain
    FROM agent_requests LEFT JOIN pairs ON agent_row = agent_requests.rowid
),

engine AS (
    SELECT *, rowid AS engine_row FROM engine_requests
),

-- A line of a steps file may carry the engine's ticks itself.
step_lines AS (
    SELECT DISTINCT
        row_hash AS steps_hash, tool, error, prompt_group, coalesce(timing_source, 'engine') AS timing_source,
        add_tick, schedule_tick, prefill_done_tick, finish_tick,
        coalesce(add_tick, schedule_tick, prefill_done_tick, finish_tick) IS NOT NULL AS has_engine_ticks
    FROM records
    WHERE source = 'steps'
),

csv_rows AS (
    SELECT DISTINCT ON (row_hash)
        row_hash AS csv_hash, route_tick AS start_time, end_time, duration_seconds, duration_ms, base_address,
        router_status, start_timestamp, has_end_event, total_events
    FROM records
    WHERE source = 'csv'
),

-- A dump names no host: its address is the one that the agent sent most of its requests to.
dump_addresses AS (
    SELECT file, engine_name, first(address ORDER BY requests DESC, address) AS usual_address, count(*) AS addresses
    FROM (
        SELECT engine.file, engine.engine_name, agent.address, count(*) AS requests
        FROM agent JOIN engine USING (engine_row)
        WHERE agent.address IS NOT NULL
        GROUP BY ALL
    )
    GROUP BY ALL
)

SELECT
    CASE WHEN agent.nth IS NULL THEN engine.app_id ELSE agent.app_id END AS app_id,
    CASE WHEN agent.nth IS NULL THEN engine.step ELSE agent.step END AS step,
    coalesce(agent.request_id, step_id(engine.app_id, engine.step), engine.raw_id) AS request_id,
    coalesce(agent.address, usual_address, engine.engine_name, agent.prefill_address) AS address,
    -- Under disaggregation the agent's one address may be that of the prefill side.
    CASE WHEN is_disaggregated
        THEN coalesce(agent.decode_address, CASE WHEN addresses = 1 THEN usual_address END, engine.engine_name)
        ELSE coalesce(agent.decode_address, agent.address, usual_address, engine.engine_name)
    END AS engine,
    coalesce(agent.prefill_address, prefill_engine_name) AS prefill_engine,
    vllm_start_tick,
    CASE WHEN bypassed_router IS NOT true THEN route_tick END AS route_tick,
    CASE WHEN engine.records IS NULL THEN line.add_tick ELSE engine.add_tick END AS add_tick,
    CASE WHEN engine.records IS NULL THEN line.schedule_tick ELSE engine.schedule_tick END AS schedule_tick,
    CASE WHEN engine.records IS NULL THEN line.prefill_done_tick ELSE engine.prefill_done_tick END AS prefill_done_tick,
    CASE WHEN engine.records IS NULL THEN line.finish_tick ELSE engine.finish_tick END AS finish_tick,
    coalesce(engine.prompt_len, agent.prompt_len) AS prompt_len,
    coalesce(engine.output_len, agent.output_len) AS output_len,
    CASE WHEN engine.records IS NOT NULL THEN 'engine' WHEN has_engine_ticks THEN line.timing_source END AS timing_source,
    vllm_end_tick, env_start_tick, env_end_tick, router_end_tick, decode_add_tick,
    app_order, agent_prompt_len, terminal_reason, tool, error, line.prompt_group,
    csv_rows.*,
    engine.raw_id AS original_request_key,
    engine.file AS engine_file,
    agent_file,
    coalesce(is_estimated, false) AS is_estimated,
    coalesce(is_disaggregated, false) AS is_disaggregated,
    coalesce(is_certain, false) AS is_certain_pair,
    agent.nth IS NULL AND engine.match_key IN (SELECT match_key FROM agent_requests) AS is_surplus,
    was_retried OR was_rerouted AS was_retried,
    has_samples,
    is_in_several_files,
    coalesce(agent.records, 0) + coalesce(engine.records, 0) AS records,
    hash(agent_hash, engine_hash) AS request_hash
FROM agent
FULL JOIN engine USING (engine_row)
LEFT JOIN step_lines AS line USING (steps_hash)
LEFT JOIN csv_rows USING (csv_hash)
LEFT JOIN dump_addresses ON dump_addresses.file = engine.file AND dump_addresses.engine_name = engine.engine_name
