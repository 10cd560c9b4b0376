"""One iteration's records, joined into its requests."""
