SELECT
    CAST($iteration AS BIGINT) AS iteration, CAST($attempt AS BIGINT) AS attempt,
    chain, engine_key, prefill_key, sum(CAST(COLUMNS(['decode_us', 'queue_us', 'llm_us']) AS DOUBLE))
FROM phases
GROUP BY chain, engine_key, prefill_key
ORDER BY chain, engine_key, prefill_key
