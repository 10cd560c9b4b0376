-- Move the ticks of a file with no time zone to the zone that the agent's other files show.
UPDATE records SET
    vllm_start_tick = vllm_start_tick + $shift_s,
    route_tick = CASE WHEN source = 'log' THEN route_tick ELSE route_tick + $shift_s END,
    vllm_end_tick = vllm_end_tick + $shift_s,
    env_start_tick = env_start_tick + $shift_s,
    env_end_tick = env_end_tick + $shift_s,
    end_time = CASE WHEN source = 'log' THEN end_time ELSE end_time + $shift_s END,
    logged_tick = logged_tick + $shift_s,
    tick = tick + $shift_s,
    assumed_zone = NULL
WHERE file = $file AND assumed_zone IS NOT NULL
