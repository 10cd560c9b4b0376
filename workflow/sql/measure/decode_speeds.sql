-- One row per engine that decoded under the same load as some peer: how much longer its tokens took.
-- A load is a band of concurrency (13% wide, or one request) and a band of the batch's mean context
-- length. Engines are compared within each load, in logarithms, and the differences are averaged
-- by their precision, `weight`. A request's `noise` then gives the standard error noise / sqrt(weight).
-- Reads: timeline, span
WITH runs AS (
    SELECT
        key_no, engine_key, request_no,
        CASE WHEN prefill_key = engine_key THEN coalesce(schedule_us, prefill_done_us) ELSE prefill_done_us END
            - first_us AS running_us,
        prefill_done_us - first_us AS decoding_us,
        coalesce(finish_us, reply_us, end_us) - first_us AS left_us,
        coalesce(prompt_len, 0) AS context,
        CASE WHEN status = 'ok' AND output_len > 1 AND finish_us > prefill_done_us
            THEN ln((finish_us - prefill_done_us) / (output_len - 1)) END AS log_tpot
    FROM timeline JOIN span USING (key_no)
    WHERE prefill_done_us IS NOT NULL AND engine_key IS NOT NULL
),

-- `side` marks the two ends of a decode.
events AS (
    SELECT
        key_no, engine_key, request_no, log_tpot,
        CASE moment WHEN 0 THEN running_us WHEN 1 THEN decoding_us ELSE left_us END AS at_us,
        CASE moment WHEN 0 THEN 0 WHEN 1 THEN -1 ELSE 1 END AS side,
        1 - moment AS joined,
        CAST(joined * context AS HUGEINT) AS joined_context
    FROM runs, range(3) AS moments(moment)
),

-- The integral of a level up to t is t * sum(change) - sum(change * its time), whatever the order of the changes
-- at t. One running sum serves all engines: what the earlier ones leave in it cancels out below.
integrals AS (
    SELECT
        key_no, engine_key, request_no, log_tpot, at_us, side,
        at_us * sum(joined) OVER so_far - sum(joined * at_us) OVER so_far AS request_us,
        at_us * sum(joined_context) OVER so_far - sum(joined_context * at_us) OVER so_far AS context_us
    FROM events
    WINDOW so_far AS (ORDER BY key_no, engine_key, at_us ROWS UNBOUNDED PRECEDING)
),

decodes AS (
    SELECT
        key_no,
        min(engine_key) AS engine_key,
        min(log_tpot) AS log_tpot,
        greatest(1, sum(side * request_us) / sum(side * at_us)) AS concurrency,
        greatest(0, ratio(sum(side * context_us), sum(side * request_us))) AS batch_context
    FROM integrals
    WHERE side != 0 AND log_tpot IS NOT NULL
    GROUP BY key_no, request_no
),

cells AS (
    SELECT
        key_no, engine_key,
        round(8 * ln(round(concurrency))) AS concurrency_band,
        floor(2.5 * ln(1 + batch_context / 2000)) AS context_band,
        count(*) AS requests,
        list_sort(list(log_tpot)) AS log_tpots
    FROM decodes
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
