-- One row per request of `timeline`, in its order: what the trace needs besides the published table.
-- Reads: timeline
SELECT key_no, request_no, trajectory_key, chain, app_order, agent_prompt_len, COLUMNS('_us$') FROM timeline
