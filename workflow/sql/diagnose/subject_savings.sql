-- One row per iteration, change and subject: the seconds saved by making the change to that engine or tool alone.
-- Reads: priced
SELECT key, change, subject, saved_s AS own_saved_s, method AS own_method
FROM priced
WHERE subject IS NOT NULL
