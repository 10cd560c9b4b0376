-- One row per chain and engine that preempted it: how much longer it decoded than the engine's other requests would.
-- Reads: intervals, engines
SELECT
    key_no, chain, address,
    stable_sum(least(own_us, greatest(0, to_us - from_us - tpot_ms * 1000 * (output_len - 1)))) AS preemption_us
FROM intervals LEFT JOIN engines USING (key_no, engine_key)
WHERE phase = 'decode' AND status = 'preempted'
GROUP BY key_no, chain, address
