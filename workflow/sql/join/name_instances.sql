-- One row per record of an engine that shares its name with another, or has none, with a name of its own.
-- Reads: records
SELECT row_no, engine_name || '/' || engine_instance AS engine_name
FROM records
WHERE engine_instance IS NOT NULL
WINDOW same_name AS (PARTITION BY key_no, engine_name)
QUALIFY starts_with(engine_name, 'unknown_service') OR min(engine_instance) OVER same_name != max(engine_instance) OVER same_name
