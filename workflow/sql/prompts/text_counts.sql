-- One row per distinct cleaned text. It goes by a digest, as lists do not spill to disk and texts are long.
-- Reads: strings
SELECT
    md5_number(text) AS text_digest,
    count(*) AS count,
    count(*) FILTER (starts_row) AS row_count,
    list_sort(list_distinct(list(hash))) AS hashes
FROM strings
GROUP BY text_digest
