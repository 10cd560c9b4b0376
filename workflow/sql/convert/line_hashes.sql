-- One row per line, in order.
-- Reads: lines
SELECT hash(line) AS hash FROM lines
