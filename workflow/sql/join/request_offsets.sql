-- One row per request, with the clock offsets of the engines that served it.
-- Reads: joined, clock_offsets
SELECT row_no, coalesce(decoder.offset_s, 0) AS clock_offset_s, coalesce(prefiller.offset_s, 0) AS prefill_offset_s
FROM joined
LEFT JOIN clock_offsets AS decoder USING (key_no, engine)
LEFT JOIN clock_offsets AS prefiller
    ON prefiller.key_no = joined.key_no AND prefiller.engine = if(is_disaggregated, prefill_engine, joined.engine)
