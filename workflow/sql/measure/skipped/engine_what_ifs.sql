-- One row: stands in for ../engine_what_ifs.sql where no engine is suspect and no request was preempted.
SELECT
    CAST(NULL AS DOUBLE) AS without_slow_engine_us,
    CAST(NULL AS DOUBLE) AS without_imbalance_us,
    CAST(NULL AS DOUBLE) AS without_queue_elsewhere_us,
    CAST(NULL AS DOUBLE) AS without_preemption_us
