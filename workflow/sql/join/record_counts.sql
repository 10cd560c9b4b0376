-- One row per iteration, and one more per file that has a problem in it: what became of the records.
-- Reads: records
SELECT
    key_no,
    CASE WHEN kind = 'never_sent' OR assumed_zone = 'utc' THEN file END AS odd_file,
    sum(if(is_request(kind), records, 0)) AS request_records,
    count(CASE WHEN kind = 'never_sent' THEN 1 END) AS never_sent_records,
    count(CASE WHEN NOT is_request(kind) THEN 1 END) - never_sent_records AS outcome_records,
    min(CASE WHEN kind = 'never_sent' THEN step_id(app_id, step) END) AS never_sent_example,
    bool_or(assumed_zone = 'utc') AS assumes_utc
FROM records
GROUP BY key_no, odd_file
