-- One row per engine that decoded under the same load as some peer: how much longer its tokens took.
-- A load is a band of concurrency (13% wide, or one request) and a band of the batch's mean context
-- length. Engines are compared within each load, in logarithms, and the differences are averaged
-- by their precision, `weight`. A request's `noise` then gives the standard error noise / sqrt(weight).
WITH runs AS (
    SELECT
        hash(engine) AS engine_key,
        request_no,
        CASE WHEN prefill_engine = engine THEN coalesce(schedule_us, prefill_done_us) ELSE prefill_done_us END
            - CAST($first_us AS BIGINT) AS running_us,
        prefill_done_us - CAST($first_us AS BIGINT) AS decoding_us,
        coalesce(finish_us, reply_us, end_us) - CAST($first_us AS BIGINT) AS left_us,
        coalesce(prompt_len, 0) AS context,
        CASE WHEN status = 'ok' AND output_len > 1 AND finish_us > prefill_done_us
            THEN ln((finish_us - prefill_done_us) / (output_len - 1)) END AS log_tpot
    FROM timeline
    WHERE prefill_done_us IS NOT NULL AND engine IS NOT NULL
),

-- `side` marks the two ends of a decode.
events AS (
    SELECT
        engine_key, request_no, log_tpot,
        CASE moment WHEN 0 THEN running_us WHEN 1 THEN decoding_us ELSE left_us END AS at_us,
        CASE moment WHEN 0 THEN 0 WHEN 1 THEN -1 ELSE 1 END AS side,
        CAST(1 - moment AS DOUBLE) AS joined,
        joined * context AS joined_context
    FROM runs, range(3) AS moments(moment)
    ORDER BY engine_key, at_us
),

-- The integral of a level up to t is t * sum(change) - sum(change * its time). Each engine's changes add
-- up to 0, so one running sum serves all engines: what the earlier ones leave in it cancels out below.
integrals AS (
    SELECT
        engine_key, request_no, log_tpot, at_us, side,
        at_us * sum(joined) OVER so_far - sum(joined * at_us) OVER so_far AS request_us,
        at_us * sum(joined_context) OVER so_far - sum(joined_context * at_us) OVER so_far AS context_us
    FROM events
    WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
),

decodes AS (
    SELECT
        min(engine_key) AS engine_key,
        min(log_tpot) AS log_tpot,
        greatest(1, sum(side * request_us) / sum(side * CAST(at_us AS DOUBLE))) AS concurrency,
        greatest(0, ratio(sum(side * context_us), sum(side * request_us))) AS batch_context
    FROM integrals
    WHERE side != 0 AND log_tpot IS NOT NULL
    GROUP BY request_no
),

cells AS (
    SELECT
        engine_key,
        round(8 * ln(round(concurrency))) AS concurrency_band,
        floor(2.5 * ln(1 + batch_context / 2000)) AS context_band,
        CAST(count(*) AS DOUBLE) AS requests,
        avg(log_tpot) AS log_tpot,
        var_pop(log_tpot) * count(*) AS squares
    FROM decodes
    GROUP BY ALL
),

loads AS (
    SELECT
        engine_key, requests, log_tpot,
        sum(requests) OVER same_load - requests AS peer_requests,
        sum(requests * log_tpot) OVER same_load - requests * log_tpot AS peer_log_tpots,
        sqrt(ratio(sum(squares) OVER (), sum(requests - 1) OVER ())) AS noise
    FROM cells
    WINDOW same_load AS (PARTITION BY concurrency_band, context_band)
),

comparisons AS (
    SELECT
        engine_key, requests, log_tpot, noise,
        log_tpot - peer_log_tpots / peer_requests AS difference,
        requests * peer_requests / (requests + peer_requests) AS weight
    FROM loads
    WHERE peer_requests > 0
)

SELECT
    engine_key,
    exp(sum(weight * difference) / sum(weight)) AS slowdown,
    exp(sum(weight * log_tpot) / sum(weight)) / 1000 AS compared_tpot_ms,
    CAST(sum(requests) AS BIGINT) AS compared_requests,
    sum(CASE WHEN difference > 0 THEN weight ELSE 0 END) / sum(weight) AS slower_share,
    sum(weight) AS comparison_weight,
    min(noise) AS tpot_noise
FROM comparisons
GROUP BY engine_key
