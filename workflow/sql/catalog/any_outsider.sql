-- One row if any record still has no iteration, else none.
SELECT part FROM placement WHERE key IS NULL LIMIT 1
