"""What holds for the run as a whole: statistics, problems and summary.json."""
