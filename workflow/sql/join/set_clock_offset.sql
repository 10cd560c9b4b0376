-- Note one engine's clock offset on the requests that it served.
UPDATE joined SET
    clock_offset_s = CASE WHEN engine = $engine THEN $offset_s ELSE clock_offset_s END,
    prefill_offset_s = CASE WHEN CASE WHEN is_disaggregated THEN prefill_engine ELSE engine END = $engine
        THEN $offset_s ELSE prefill_offset_s END
WHERE $engine IN (engine, prefill_engine)
