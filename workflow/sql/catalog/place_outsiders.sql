-- Give the outsiders their rows in `placement`.
DELETE FROM placement WHERE key IS NULL;

INSERT INTO placement
SELECT key, part, file, list(row_in_part), sum(hash(row_hash, file))
FROM (
    SELECT part, row_in_part, file, row_hash, key FROM outsiders WHERE key IS NOT NULL
    UNION ALL
    FROM strays
)
GROUP BY key, part, file
