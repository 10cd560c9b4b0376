-- One row per engine that decoded under the same load as some peer: how much longer its tokens took.
-- A load is a band of concurrency (13% wide, or one request) and a band of the batch's mean context
-- length. Engines are compared within each load, in logarithms, and the differences are averaged
-- by their precision, `weight`. A request's `noise` then gives the standard error noise / sqrt(weight).
-- Reads: decode_spans, with the integrals of `batch` and `context`
WITH cells AS (
    SELECT
        key_no, engine_key,
        round(8 * ln(round(greatest(1, batch_us / (to_us - from_us))))) AS concurrency_band,
        floor(2.5 * ln(1 + greatest(0, context_us / batch_us) / 2000)) AS context_band,
        count(*) AS requests,
        list_sort(list(log_tpot)) AS log_tpots
    FROM decode_spans
    WHERE log_tpot IS NOT NULL
    GROUP BY ALL
),

loads AS (
    SELECT
        key_no, concurrency_band, context_band,
        sum(requests) AS all_requests,
        stable_sum(list_sum(log_tpots)) AS all_log_tpots
    FROM cells
    GROUP BY ALL
),

noises AS (
    SELECT key_no, sqrt(ratio(stable_sum(list_var_pop(log_tpots) * requests), sum(requests - 1))) AS tpot_noise
    FROM cells
    GROUP BY key_no
),

comparisons AS (
    SELECT
        key_no, engine_key, requests,
        list_sum(log_tpots) / requests AS log_tpot,
        log_tpot - (all_log_tpots - list_sum(log_tpots)) / (all_requests - requests) AS difference,
        requests * (all_requests - requests) / all_requests AS weight
    FROM cells JOIN loads USING (key_no, concurrency_band, context_band)
    WHERE all_requests > requests
)

SELECT
    key_no, engine_key, tpot_noise,
    stable_sum(weight) AS comparison_weight,
    exp(stable_sum(weight * difference) / comparison_weight) AS slowdown,
    exp(stable_sum(weight * log_tpot) / comparison_weight) / 1000 AS compared_tpot_ms,
    CAST(sum(requests) AS BIGINT) AS compared_requests,
    stable_sum(if(difference > 0, weight, 0)) / comparison_weight AS slower_share
FROM comparisons JOIN noises USING (key_no)
GROUP BY key_no, engine_key, tpot_noise
