-- One row per served request, in order: with the reply that it waited for, and the tool calls that followed its own.
-- Reads: requests, served
WITH tool_calls AS (
    SELECT app_id, tool, env_start_tick - $start_tick AS from_s, env_end_tick - $start_tick AS to_s FROM requests WHERE env_ms > 0
),

tools AS (
    SELECT
        request,
        least(stable_sum(to_s - from_s), max(to_s) - min(from_s)) AS tool_s,
        first(tool ORDER BY from_s - to_s, tool) AS tool
    FROM tool_calls ASOF JOIN served ON tool_calls.app_id = served.app_id AND to_s > reply_s
    GROUP BY request
)

SELECT
    served.*,
    if(earlier.request < served.request, earlier.request, NULL) AS parent,
    coalesce(tool_s, 0) AS tool_s,
    tool
FROM served
ASOF LEFT JOIN served AS earlier ON served.app_id = earlier.app_id AND served.call_s + 1e-6 >= earlier.reply_s
LEFT JOIN tools ON tools.request = served.request
ORDER BY served.request
