-- At most one row: the iterations in which requests took long to reach an engine.
SELECT
    NULL AS subject,
    list(key ORDER BY position) AS keys,
    sum(route_s) AS cost_s,
    sum(mean_route_s) / sum(mean_trajectory_s) AS route_share,
    sum(mean_route_s * timed_trajectories) / sum(routed_requests) AS per_request_s,
    sum(router_wait_s) / sum(routed_requests) AS before_choice_s
FROM rollouts JOIN savings USING (key)
WHERE mean_route_s > 0 AND mean_route_s >= $router_wait_share * mean_trajectory_s
HAVING count(*) > 0
