-- One row per record of `parsed`, with unset values as NULL and its request id taken apart.
-- Sorted by time, so that an iteration's rows lie together.
WITH cleaned AS (
    SELECT * REPLACE (
        -- A spreadsheet may have changed the letter case of a uuid.
        CASE WHEN source = 'csv' AND regexp_matches(raw_id, '(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-')
            THEN lower(raw_id) ELSE nullif(raw_id, '') END AS raw_id,
        nullif(app_id, '') AS app_id,
        nullif(address, '') AS address,
        nullif(vllm_start_tick, 0) AS vllm_start_tick,
        -- With the router bypassed, the trainer's route tick means nothing.
        CASE WHEN source != 'app_stats' OR address IS DISTINCT FROM ''
            THEN nullif(route_tick, 0) END AS route_tick,
        nullif(add_tick, 0) AS add_tick,
        nullif(schedule_tick, 0) AS schedule_tick,
        nullif(prefill_done_tick, 0) AS prefill_done_tick,
        nullif(finish_tick, 0) AS finish_tick,
        nullif(vllm_end_tick, 0) AS vllm_end_tick,
        nullif(env_start_tick, 0) AS env_start_tick,
        nullif(env_end_tick, 0) AS env_end_tick,
        nullif(end_time, 0) AS end_time,
        nullif(prompt_len, 0) AS prompt_len,
        nullif(output_len, 0) AS output_len
    ),
    nullif(route_tick, 0) AS any_route_tick
    FROM parsed
),

tails AS (
    SELECT *, split_part(raw_id, '--', -1) AS id_tail FROM cleaned
),

-- [<sample>_][chat]cmpl-<app_id>--<step>, then any of -h, -p, -d, -r<retry>, -<index> and -<8 hex>
spellings AS (
    SELECT
        *,
        strlen(raw_id) > strlen(id_tail) + 2
        AND regexp_full_match(id_tail, '\d{1,9}(-([hpd]|r\d{1,3}|\d+|[0-9a-f]{8}))*') AS names_a_step
    FROM tails
),

id_parts AS (
    SELECT
        *,
        CASE WHEN names_a_step THEN without_prefix(raw_id[:-strlen(id_tail) - 3]) END AS id_app,
        CASE WHEN names_a_step THEN CAST(split_part(id_tail, '-', 1) AS BIGINT) END AS id_step,
        CASE WHEN names_a_step AND kind = 'engine' THEN id_tail || '-' END AS marks,
        CASE WHEN NOT names_a_step THEN without_prefix(raw_id) END AS opaque_id
    FROM spellings
),

identified AS (
    SELECT * REPLACE (
        CASE WHEN source = 'csv' THEN coalesce(id_app, app_id) ELSE coalesce(app_id, id_app) END AS app_id,
        CASE WHEN source = 'steps' THEN step ELSE coalesce(id_step, step) END AS step,
        CASE WHEN kind = 'engine' OR source = 'steps' OR NOT names_a_step THEN raw_id END AS raw_id,
        CASE WHEN contains(marks, '-p-') THEN 'p' WHEN contains(marks, '-d-') THEN 'd' ELSE role END AS role
    )
    FROM id_parts
),

keyed AS (
    SELECT
        * EXCLUDE (any_route_tick, id_tail, names_a_step, id_app, id_step, marks, opaque_id),
        CASE WHEN contains(marks, '-r') THEN CAST(regexp_extract(marks, '-r(\d+)', 1) AS BIGINT) END AS retry,
        CASE WHEN kind = 'engine' AND contains(raw_id, '_c')
            THEN TRY_CAST(regexp_extract(raw_id, '^(\d+)_(chat)?cmpl-', 1) AS BIGINT) END AS sample,
        -- Both are NULL where the engine knows the request by this row's app_id and step.
        CASE WHEN id_app != app_id OR id_step != step THEN step_id(id_app, id_step) ELSE opaque_id END AS match_key,
        coalesce(nullif(id_app, app_id), opaque_id) AS alias,
        coalesce(
            vllm_start_tick, any_route_tick, add_tick, schedule_tick, prefill_done_tick, finish_tick,
            vllm_end_tick, end_time, env_start_tick, env_end_tick, logged_tick
        ) AS tick,
        greatest(
            vllm_start_tick, any_route_tick, add_tick, schedule_tick, prefill_done_tick, finish_tick,
            vllm_end_tick, end_time, env_start_tick, env_end_tick, logged_tick
        ) AS last_tick
    FROM identified
)

-- The hash leaves out where the record stands, which changes when its file is rewritten.
SELECT *, hash(hash(*COLUMNS(* EXCLUDE (file, position, episode)))) AS row_hash
FROM keyed
ORDER BY tick
