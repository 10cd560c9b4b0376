"""Judge the measures of all iterations: findings, what-ifs, and what the input can't show."""
