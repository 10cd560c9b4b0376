-- One row per iteration: its row of the table `iterations`, and the lists that summary.json adds to it.
-- Reads: iterations, rollouts
-- As JSON, which reaches Python much sooner than nested values do.
SELECT
    to_json(iterations) AS figures,
    to_json({
        completion_s: completion_s,
        terminal_reasons: coalesce(terminal_reasons, MAP {}),
        slowest_trajectories: [
            {app_id: t.app_id, end_s: t.end_s, steps: t.steps, output_tokens: t.output_tokens} FOR t IN slowest
        ],
        slowest_groups: coalesce(slowest_groups, []),
        slowest_tools: tools[:3]
    }) AS lists
FROM iterations JOIN rollouts USING (iteration, attempt)
ORDER BY iteration, attempt
