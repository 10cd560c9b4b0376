"""One writer per input format. Each turns the truth into what that source would have recorded."""
