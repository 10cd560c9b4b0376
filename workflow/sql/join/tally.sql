-- One row per iteration, in order: where the records went, and how the two sides met.
-- Reads: iterations, requests, record_counts
WITH of_requests AS (
    SELECT
        key_no,
        count(*) AS requests,
        count(*) - count(timing_source) AS agent_only,
        count(*) - count(agent_file) AS engine_only,
        count(CASE WHEN timing_source = 'client' THEN 1 END) AS client_timed,
        min(CASE WHEN timing_source IS NULL THEN request_id END) AS agent_only_example,
        min(CASE WHEN agent_file IS NULL THEN original_request_key END) AS engine_only_example
    FROM requests
    GROUP BY key_no
),

of_records AS (
    SELECT key_no, CAST(sum(COLUMNS('_records$')) AS BIGINT) FROM record_counts GROUP BY key_no
)

SELECT
    coalesce(COLUMNS('^requests$|_records$|_only$|_timed$'), 0),
    agent_only_example, engine_only_example
FROM iterations LEFT JOIN of_requests USING (key_no) LEFT JOIN of_records USING (key_no)
ORDER BY key_no
