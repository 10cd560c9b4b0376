-- One row for all the prompt files. The null prompt counts only where a file has it.
-- Reads: text_counts
SELECT sum(row_count) AS "rows", sum(count) AS strings, count(*) AS "distinct"
FROM text_counts
