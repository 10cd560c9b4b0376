-- One row: counts by status and TPOT category, and tokens a second while a rollout was under way.
WITH statuses AS (
    SELECT status, CAST(sum(requests) AS BIGINT) AS requests FROM request_groups GROUP BY status
),

categories AS (
    SELECT tpot_category, CAST(sum(requests) AS BIGINT) AS requests FROM request_groups GROUP BY tpot_category
),

rollouts AS (
    SELECT sum(output_tokens) AS output_tokens, max(last_tick) - min(first_tick) AS serving_s
    FROM request_groups
    WHERE iteration IS NOT NULL
    GROUP BY iteration, attempt
)

SELECT
    (SELECT map_from_entries(list((status, requests) ORDER BY status)) FROM statuses) AS by_status,
    (SELECT map_from_entries(list((tpot_category, requests) ORDER BY requests DESC, tpot_category)) FROM categories)
        AS by_tpot_category,
    (SELECT ratio(sum(output_tokens), sum(serving_s)) FROM rollouts) AS total_tokens_per_second
