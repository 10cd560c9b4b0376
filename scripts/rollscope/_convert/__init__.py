"""Raw files to Parquet. Readers only parse; the join decides what the records mean."""
