-- One row per signal that regressed, but for those that another explains:
-- more work lengthens prefills, and more or slower work lengthens queues.
WITH causes AS (
    SELECT *
    FROM regressions AS effect
    WHERE NOT EXISTS (
        FROM regressions AS cause
        WHERE list_has_any(cause.keys, effect.keys) AND CASE effect.signal
            WHEN 'prefill' THEN cause.signal IN ('outputs', 'steps')
            WHEN 'queue' THEN cause.signal IN ('outputs', 'steps', 'decode', 'prefill')
            ELSE false
        END
    )
)

SELECT
    signal AS subject,
    keys,
    cost_s,
    keys[1] AS from_key,
    is_ongoing,
    signal = 'outputs' AND NOT EXISTS (
        FROM causes AS other WHERE other.signal != 'outputs' AND list_has_any(other.keys, causes.keys)
    ) AS only_longer_outputs,
    before, after, duration_before_s, duration_after_s
FROM causes
