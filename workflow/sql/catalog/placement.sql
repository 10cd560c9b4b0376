-- One row per iteration, converted part and source file: which rows, and a digest that ignores their order.
SELECT key, part, file, list(row_in_part) AS rows, sum(hash(row_hash, file)) AS digest
FROM placed
GROUP BY key, part, file
