-- One row per maximum length at which replies stop.
SELECT
    CAST(longest_reply AS VARCHAR) AS subject,
    list(key ORDER BY position) AS keys,
    sum(length_cap_s) AS cost_s,
    longest_reply AS tokens,
    sum(longest_replies) AS capped_replies,
    sum(sized_replies) AS replies,
    sum(longest_replies_s) AS capped_s,
    avg(mean_shorter_reply) AS other_reply_tokens
FROM capped
GROUP BY longest_reply
