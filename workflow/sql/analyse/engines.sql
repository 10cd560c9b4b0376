-- One row per engine of the iteration: the published table.
SELECT
    CAST($iteration AS BIGINT) AS iteration,
    CAST($attempt AS BIGINT) AS attempt,
    address, requests, prompt_tokens, output_tokens,
    busy_s, running_request_s, queued_request_s, peak_running, peak_queued,
    running_when_queued, queued_beside_room_share, idle_share, idle_from_s, preemptions, tpot_ms, slowdown
FROM engine_figures
