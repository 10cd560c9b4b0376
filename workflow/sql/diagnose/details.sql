-- One row per iteration: its entry in summary.json, as JSON, which reaches Python much sooner than nested values do.
-- Reads: iterations, rollouts
WITH phases AS (SELECT COLUMNS('^mean_(.+)_s$') AS '\1' FROM iterations),
critical_path AS (SELECT COLUMNS('^critical_(.+)_s$') AS '\1' FROM iterations),
what_if AS (SELECT COLUMNS('^what_if_(.+)_s$') AS '\1' FROM iterations),

nested AS (
    SELECT
        iterations.* NOT SIMILAR TO '(critical|mean|what_if)_.+_s',
        if_known(critical_app_id, critical_path) AS critical_path_s,
        if_known(critical_app_id, phases) AS phases_s,
        what_if AS what_if_s
    FROM iterations POSITIONAL JOIN critical_path POSITIONAL JOIN phases POSITIONAL JOIN what_if
),

entries AS (
    SELECT
        nested.*,
        completion_s,
        coalesce(terminal_reasons, MAP {}) AS terminal_reasons,
        [{app_id: t.app_id, end_s: t.end_s, steps: t.steps, output_tokens: t.output_tokens} FOR t IN slowest]
            AS slowest_trajectories,
        coalesce(slowest_groups, []) AS slowest_groups,
        tools[:3] AS slowest_tools
    FROM nested JOIN rollouts USING (iteration, attempt)
)

SELECT to_json(entries) AS entry FROM entries ORDER BY iteration, attempt
