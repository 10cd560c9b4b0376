-- One row per iteration in which replies pile up at the longest length, far beyond the lengths just below it.
-- Reads: rollouts
SELECT key, position, longest_reply, longest_replies, sized_replies, longest_replies_s, mean_shorter_reply
FROM rollouts
WHERE shows_lengths
    AND longest_replies >= $length_cap_share * sized_replies
    AND longest_replies >= 3 + 5 * ratio(nearly_longest_replies, longest_reply - longest_reply * 9 // 10)
    AND longest_reply >= 16
    -- If none is shorter, the length was asked for.
    AND mean_shorter_reply IS NOT NULL
