-- Expressions that several files share.

-- Ticks are rounded once and subtracted as integers, so that neighbouring slices never overlap.
CREATE MACRO micros(tick) AS CAST(round(tick * 1e6) AS BIGINT);

-- NULL unless both ticks are known and in order.
CREATE MACRO elapsed_s(first_tick, last_tick) AS
    CASE WHEN last_tick >= first_tick THEN last_tick - first_tick END;

CREATE MACRO ratio(numerator, denominator) AS numerator / nullif(denominator, 0);

-- A request's id as the agent spells it.
CREATE MACRO step_id(app_id, step) AS app_id || '--' || step;

-- A request id without what vLLM's front end puts before it.
CREATE MACRO without_prefix(id) AS CASE
    WHEN starts_with(id, 'cmpl-') THEN id[6:]
    WHEN starts_with(id, 'chatcmpl-') THEN id[10:]
    ELSE regexp_replace(id, '^\d+_(chat)?cmpl-', '')
END;

-- Spreadsheets run a cell that starts like a formula.
CREATE MACRO as_cell(text) AS
    CASE WHEN chr(ascii(text)) IN ('=', '+', '-', '@', chr(9), chr(13)) THEN '''' || text ELSE text END;

-- Clamp an instant. An unknown instant stays unknown, and an unknown limit does not bind.
CREATE MACRO not_before(instant, earliest) AS CASE WHEN instant < earliest THEN earliest ELSE instant END;
CREATE MACRO held(instant, earliest, latest) AS
    CASE WHEN instant < earliest THEN earliest WHEN instant > latest THEN latest ELSE instant END;
