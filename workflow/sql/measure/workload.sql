-- One row: what the iteration's requests were like. A count of 0 means that the input does not show it.
SELECT
    CAST($iteration AS BIGINT) AS iteration,
    CAST($attempt AS BIGINT) AS attempt,
    CAST($first_us AS BIGINT) AS first_us,
    CAST($env_p95_us AS BIGINT) AS env_p95_us,
    CAST($requests AS BIGINT) AS requests,
    count(route_us) AS routed_requests,
    count(queue_us) AS queue_timed_requests,
    count(decode_us) AS decode_timed_requests,
    count(env_us) AS tool_calls,
    count(output_len) AS sized_replies,
    count(*) AS timed_requests,
    CAST(sum(output_len) AS BIGINT) AS timed_output_tokens,
    seconds(sum(router_wait_us)) AS router_wait_s,
    CAST($longest_reply AS BIGINT) AS longest_reply,
    count(CASE WHEN output_len = $longest_reply THEN 1 END) AS longest_replies,
    count(CASE WHEN output_len < $longest_reply AND output_len >= $longest_reply * 9 // 10 THEN 1 END)
        AS nearly_longest_replies,
    avg(CASE WHEN output_len < $longest_reply THEN output_len END) AS mean_shorter_reply,
    seconds(sum(CASE WHEN output_len = $longest_reply THEN llm_us END)) AS longest_replies_s,
    count(CASE WHEN changed_engine THEN whole_prefill_us END) AS switches,
    count(CASE WHEN NOT changed_engine THEN whole_prefill_us END) AS stays,
    avg(CASE WHEN changed_engine THEN whole_prefill_us END) / 1000 AS switch_prefill_ms,
    avg(CASE WHEN NOT changed_engine THEN whole_prefill_us END) / 1000 AS stay_prefill_ms,
    -- Longer prompts among those that switched must not pass for a cache miss.
    ratio(switch_prefill_ms, stay_prefill_ms) / greatest(
        1, ratio(avg(CASE WHEN changed_engine THEN prompt_len END), avg(CASE WHEN NOT changed_engine THEN prompt_len END))
    ) AS switch_prefill_ratio
FROM phases
