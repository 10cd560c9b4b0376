"""What holds for the run as a whole: findings, what-ifs, what the input can't show, and statistics."""
