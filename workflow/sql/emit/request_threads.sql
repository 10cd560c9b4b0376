-- One row per request, in order: its thread, and the limits of its slices there.
-- Reads: lanes, threads
SELECT
    thread_no,
    CASE WHEN lane = -1 THEN earlier_end_us END AS earliest_us,
    -- A call that never came back is drawn to the end of the iteration, if nothing follows it.
    CASE WHEN end_us = thread_end_us AND env_end_us IS NULL THEN iteration_end_us END AS open_until_us
FROM lanes JOIN threads USING (key_no, chain, lane)
ORDER BY row_no
