-- One row per record, in its order: the fields that only some records may give to their request, and the
-- ranks by which they compete. The least rank wins: by format, then by send, then by hash, never by file order.
-- Reads: records
SELECT
    is_request(kind) AS is_request,
    kind = 'engine' AS is_engines,
    (if(is_engines, 0, 2 * precedence + if(kind = 'totals', 2, 1)) << 53) + CAST(row_hash >> 32 AS BIGINT) AS by_format,
    by_format + (send << 32) AS by_first_send,
    by_format - (send << 32) AS by_last_send,
    CASE WHEN has_own_ids OR opaque_id IS NOT NULL AND NOT is_engines THEN raw_id END AS own_id,
    CASE WHEN is_engines THEN raw_id END AS original_request_key,
    CASE WHEN is_engines THEN file END AS engine_file,
    CASE WHEN NOT is_engines THEN file END AS agent_file,
    CASE WHEN role IS DISTINCT FROM 'p' AND address != '' THEN address END AS agent_address,
    CASE WHEN role = 'p' THEN address END AS prefill_address,
    CASE WHEN role = 'd' THEN address END AS decode_address,
    CASE WHEN role IS DISTINCT FROM 'd' THEN route_tick END AS route_tick,
    CASE WHEN role IS DISTINCT FROM 'p' THEN end_time END AS router_end_tick,
    CASE WHEN is_router_table THEN route_tick END AS start_time,
    CASE WHEN is_router_table THEN end_time END AS end_time,
    CASE WHEN kind = 'totals' THEN logged_tick END AS totals_tick,
    nullif(is_router_table, false) AS is_in_router_table,
    nullif(address = '', false) AS bypassed_router
FROM records
