-- One row per iteration, in the order of the table `iterations`: the lists that summary.json adds to it.
-- Reads: rollouts
SELECT
    completion_s,
    coalesce(terminal_reasons, MAP {}) AS terminal_reasons,
    [
        {app_id: t.app_id, end_s: t.end_s, steps: t.steps, output_tokens: t.output_tokens}
        FOR t IN slowest
    ] AS slowest_trajectories,
    coalesce(slowest_groups, []) AS slowest_groups,
    tools[:3] AS slowest_tools
FROM rollouts
ORDER BY iteration, attempt
