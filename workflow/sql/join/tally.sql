-- One row: where the records went, and how the two sides met.
SELECT
    count(*) AS requests,
    CAST(coalesce(sum(records), 0) AS BIGINT) AS request_records,
    count(*) - count(timing_source) AS agent_only,
    count(*) - count(agent_file) AS engine_only,
    count(CASE WHEN timing_source = 'client' THEN 1 END) AS client_timed,
    min(CASE WHEN timing_source IS NULL THEN request_id END) AS agent_only_example,
    min(CASE WHEN agent_file IS NULL THEN original_request_key END) AS engine_only_example
FROM joined
