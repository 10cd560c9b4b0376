-- One row per prompt at the head of prompt_costs.
-- Reads: prompt_costs
FROM prompt_costs LIMIT $count
