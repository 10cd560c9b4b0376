-- One row per iteration, converted part and source file, sorted for look-up by iteration.
SELECT key, getvariable('parts')[part + 1] AS path, rows
FROM placement
ORDER BY key, part, file
