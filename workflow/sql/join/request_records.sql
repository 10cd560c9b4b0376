-- One row per record, in its order: whether it is of a request.
-- Reads: records
SELECT is_request(kind) AS is_request FROM records
