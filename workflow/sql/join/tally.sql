-- One row: where the records went, and how the two sides met.
WITH others AS (
    SELECT
        count(*) FILTER (kind = 'never_sent') AS never_sent_records,
        count(*) FILTER (kind IN ('canceled', 'reward')) AS outcome_records
    FROM records
),

sides AS (
    SELECT
        count(*) AS requests,
        CAST(coalesce(sum(records), 0) AS BIGINT) AS request_records,
        count(*) FILTER (timing_source IS NULL) AS agent_only,
        count(*) FILTER (agent_file IS NULL) AS engine_only,
        count(*) FILTER (timing_source = 'client') AS client_timed,
        min(request_id) FILTER (timing_source IS NULL) AS agent_only_example,
        min(original_request_key) FILTER (agent_file IS NULL) AS engine_only_example
    FROM joined
)

FROM others, sides
