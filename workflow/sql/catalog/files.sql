-- One row per source file, with the traits of its format that placement depends on.
-- Reads: source_files
SELECT hash(source, file) AS file_key, * FROM source_files
