-- One row per request, the last to end first: the tracks of an iteration that has no trajectories.
SELECT
    coalesce(request_id, '') AS id,
    seconds(end_us - $first_us) AS end_s,
    output_len AS output_tokens,
    start_us - $first_us AS from_us,
    request_no
FROM timeline
ORDER BY end_s DESC, request_no
