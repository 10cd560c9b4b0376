-- A dump names no host: its address is the one that the agent sent most of its requests to.
-- Under disaggregation that may be the prefill side's, unless the agent never gave another.
WITH counts AS (
    SELECT engine_file, engine_name, agent_address, count(*) AS requests
    FROM joined
    WHERE agent_address IS NOT NULL AND engine_file IS NOT NULL
    GROUP BY ALL
),

dumps AS (
    SELECT engine_file, engine_name, arg_max(agent_address, (requests, agent_address)) AS usual_address, count(*) AS addresses
    FROM counts
    GROUP BY ALL
)

UPDATE joined SET
    address = coalesce(agent_address, usual_address),
    engine = CASE WHEN is_disaggregated AND addresses > 1 THEN engine ELSE usual_address END
FROM dumps
WHERE joined.engine = joined.engine_name
    AND joined.engine_file = dumps.engine_file AND joined.engine_name = dumps.engine_name
