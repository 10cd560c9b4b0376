-- A line of a steps file may carry an engine's ticks. They give way, as a whole, to the engine's own record.
UPDATE records SET add_tick = NULL, schedule_tick = NULL, prefill_done_tick = NULL, finish_tick = NULL
WHERE source = 'steps' AND (app_id, step, nth) IN (SELECT (app_id, step, nth) FROM records WHERE kind = 'engine')
