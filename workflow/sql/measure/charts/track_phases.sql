-- One row per phase of each request of the tracks, in order, with its limits in the chart's ticks.
-- One that is too short to see is left out.
-- Reads: intervals, tracks
SELECT
    key_no, from_last, phase,
    CAST(min((not_before(from_us, earlier_end_us) - zero_us) / tick_us) AS INTEGER) AS from_tick,
    CAST(max((to_us - zero_us) / tick_us) AS INTEGER) AS to_tick
FROM intervals JOIN tracks USING (key_no, chain)
GROUP BY key_no, from_last, request_no, phase, CASE WHEN phase = 'llm_unsplit' THEN stage END
HAVING to_tick > from_tick
ORDER BY key_no, from_last, from_tick, to_tick, phase
