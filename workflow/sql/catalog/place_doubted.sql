-- Add a row to `placed` for each doubted record. Those that belong to no iteration are dealt by their names
-- into lots that a job can hold, which are numbered from -1 down.
-- Reads: records_placed_by_name, records_placed_by_time
INSERT INTO placed
WITH timed AS MATERIALIZED (FROM records_placed_by_time),

lots AS (
    SELECT CAST(2 ** ceil(log2(greatest(1, count(*) / $records))) AS UBIGINT) AS lots FROM timed WHERE iteration_no IS NULL
)

SELECT iteration_no, part, first_row, 1, file_key, digest FROM records_placed_by_name WHERE iteration_no IS NOT NULL
UNION ALL
SELECT coalesce(iteration_no, -1 - CAST(coalesce(name, 0) % lots AS INTEGER)), part, first_row, 1, file_key, digest FROM timed, lots
