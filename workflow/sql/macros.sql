-- Expressions that several files share.

-- Ticks are rounded once and subtracted as integers, so that neighbouring slices never overlap.
CREATE MACRO micros(tick) AS CAST(round(tick * 1e6) AS BIGINT);

-- NULL unless both ticks are known and in order.
CREATE MACRO elapsed_s(first_tick, last_tick) AS
    CASE WHEN last_tick >= first_tick THEN last_tick - first_tick END;

CREATE MACRO ratio(numerator, denominator) AS numerator / nullif(denominator, 0);
