-- One row per file and kind of problem that shows in the records, and not in a request.
SELECT 'never_sent_step' AS kind, file, count(*) AS count, coalesce(min(step_id(app_id, step)), '') AS example
FROM records
WHERE records.kind = 'never_sent'
GROUP BY file
UNION ALL
SELECT DISTINCT 'assumed_timezone', file, 1, '' FROM records WHERE assumed_zone = 'utc'
