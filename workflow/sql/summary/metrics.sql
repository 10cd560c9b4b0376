-- One row: the exact distribution of each metric over all requests.
WITH metrics AS (
    SELECT ttft_ms, tpot_ms, e2e_ms, queue_ms, prefill_ms, decode_ms, llm_ms, env_ms, tokens_per_second
    FROM requests
)

SELECT {
    count: count(COLUMNS(*)),
    mean: favg(COLUMNS(*)),
    std: stddev_samp(COLUMNS(*)),
    min: min(COLUMNS(*)),
    max: max(COLUMNS(*)),
    percentiles: quantile_cont(COLUMNS(*), [0.5, 0.9, 0.95, 0.99])
} AS "\0"
FROM metrics
