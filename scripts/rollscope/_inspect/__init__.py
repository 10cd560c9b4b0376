"""Answer questions about analysed runs, from their published tables and summary.json alone."""
